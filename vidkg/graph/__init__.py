"""The knowledge graph: its ontology, its triples and the index that answers SPARQL."""
