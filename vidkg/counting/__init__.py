"""Counts at lines and zones, interval by interval, with how much of each interval was seen."""
