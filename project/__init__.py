"""A project's folder as a whole."""

import lazy_loader

# The public names are listed in __init__.pyi, and load when first used.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
