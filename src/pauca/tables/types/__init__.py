"""The types of column, one in each file. A file that is added here is found by itself."""

import pkgutil
from importlib import import_module

from pauca.tables.types.column import Column, Likelihood, Measurement

for _module in pkgutil.iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")

__all__ = ["Column", "Likelihood", "Measurement"]
