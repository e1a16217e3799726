"""The cheap, repeatable half: stored analysis -> tracks -> triples -> index. It never decodes."""
