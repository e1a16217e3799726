"""Learning tags and events from the user's examples."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)  # scikit-learn is slow
