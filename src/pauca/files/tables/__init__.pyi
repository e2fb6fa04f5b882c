from .dialect import Dialect
from .reading import read_table
from .table import TableFile

__all__ = ["Dialect", "TableFile", "read_table"]
