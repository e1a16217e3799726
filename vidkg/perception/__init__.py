"""From pixels to tracks, shots and signals. It knows nothing of RDF."""
