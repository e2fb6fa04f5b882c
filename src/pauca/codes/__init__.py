"""Binary codes, from local to dense: make them, predict what they can do, and measure it.

A code has a row for each item and a column for each unit, and a row is that item's word. The
measures take any array, sparse matrix or frame, such as a model's output, and count a unit as
active where it is not zero. The topics follow Földiák and Endres (2008), "Sparse coding".
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
