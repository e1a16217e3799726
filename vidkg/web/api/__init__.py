"""The JSON API, with one file for each group of routes."""
