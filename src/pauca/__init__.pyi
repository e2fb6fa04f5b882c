from . import images as images
from . import plot as plot
from .saving.model import load as load
from .sparse.coding import encode as encode
from .sparse.estimator import SparseCoding as SparseCoding
