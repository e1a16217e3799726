"""Counts, clips and snapshots."""
