"""Measures of sparseness. docs/measures.md gives each formula and convention.

With stimuli as rows and units as columns, `axis=-1` gives each stimulus's population sparseness,
and `axis=0` each unit's lifetime sparseness.

NaN marks a cell that was not recorded. A vector for which a measure is undefined, such as a silent
one, gets NaN.

`negative` says what to do with values below zero: "keep" them, which a measure of rates refuses;
"clip" them to zero; take "absolute" values; or "shift" all of `x` so that its least is zero.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
