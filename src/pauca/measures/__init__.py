"""Measures of sparseness. docs/measures.md gives each formula and convention.

With stimuli as rows and units as columns, `axis=-1` gives each stimulus's population sparseness,
and `axis=0` each unit's lifetime sparseness.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
