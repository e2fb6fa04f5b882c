"""Variational building blocks: wire them into a model, and its updates and cost follow.

Fitting is by variational message passing. The cost is the negative evidence lower bound (ELBO), or
variational free energy. `Moments` are the messages from parents to children, and `Slopes` the
messages back, as gradients of the cost with respect to those moments. docs/blocks.md is the guide.
"""

from pauca.blocks.block import Block, Constant, Function, Product, Sum, WiringError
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
from pauca.blocks.term import Term, Variable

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
