"""Every object and event, once, in typed tables. All readers and the graph go by them."""
