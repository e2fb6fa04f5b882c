"""Users' tables: one reader for every format, and writers that change nothing but the gaps."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
