"""The truth of a library: a SQLite catalogue and immutable per-video files."""
