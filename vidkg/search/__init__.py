"""Search in plain words or by example: words become SPARQL, and embeddings judge the rest."""
