"""The records, geometry and times that every other package shares."""
