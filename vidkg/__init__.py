"""Turns video archives into a knowledge graph. docs/python.md describes the public names."""

import lazy_loader

# The stub beside this file lists the names. Each is imported on first use, so `--help` is quick.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
