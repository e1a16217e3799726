"""What users change by hand: cameras, times, corrections, ontologies and removals."""
