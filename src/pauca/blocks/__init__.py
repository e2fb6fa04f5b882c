"""Variational building blocks: wire them into a model, and its updates and cost follow.

docs/blocks.md is the guide.
"""

from pauca.blocks.arithmetic import Product, Sum
from pauca.blocks.block import Block, Constant, Function, Term, Variable, WiringError
from pauca.blocks.censored import Censored
from pauca.blocks.delay import Delay
from pauca.blocks.gaussian import Gaussian
from pauca.blocks.hidden_layer import HiddenLayer
from pauca.blocks.linear import Linear
from pauca.blocks.messages import Moments, Slopes
from pauca.blocks.mixture import LogShares, Mixture
from pauca.blocks.model import Model
from pauca.blocks.nonlinear import Bump, Nonlinearity, Rectifier
from pauca.blocks.observations import Binary, Normal, Observation, Softmax
from pauca.blocks.regression import Regression
from pauca.blocks.rotation import Rotation
from pauca.blocks.spike_and_slab import SpikeAndSlab
from pauca.blocks.stack import Stack

__all__ = [
    "Binary",
    "Block",
    "Bump",
    "Censored",
    "Constant",
    "Delay",
    "Function",
    "Gaussian",
    "HiddenLayer",
    "Linear",
    "LogShares",
    "Mixture",
    "Model",
    "Moments",
    "Nonlinearity",
    "Normal",
    "Observation",
    "Product",
    "Rectifier",
    "Regression",
    "Rotation",
    "Slopes",
    "Softmax",
    "SpikeAndSlab",
    "Stack",
    "Sum",
    "Term",
    "Variable",
    "WiringError",
]
