"""The costly half: from files on disk to stored analysis, and its entry in the catalogue."""
