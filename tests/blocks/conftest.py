"""Small models that between them use every block in every position."""

import numpy as np
import pytest

from pauca.blocks import (
    Binary,
    Bump,
    Delay,
    Gaussian,
    HiddenLayer,
    Linear,
    Mixture,
    Model,
    Normal,
    Rectifier,
    Regression,
    Rotation,
    Softmax,
    SpikeAndSlab,
    Stack,
)

N = 18  # a whole vector of rows, and part of another


def data(random, columns=4):
    values = random.standard_normal((N, 2)) @ random.standard_normal((2, columns))
    values += 0.3 * random.standard_normal(values.shape)
    return np.where(random.random(values.shape) < 0.15, np.nan, values)


def classes(random):
    shares = random.dirichlet([0.3] * 3, N)
    shares[3] = np.nan
    return shares


def read_out(random, features, posterior="joint", **options):
    size = features.shape[-1]
    weights = Gaussian((4, size), 0, Gaussian(size), posterior=posterior, **options)
    return Normal(data(random), Linear(features, weights), Gaussian(4), weight=random.random(4))


def factors(posterior="joint", **options):
    return Gaussian(2, rows=N, posterior=posterior, **options)


def linear(random, posterior="joint"):
    s = factors(posterior)
    x = read_out(random, Stack(s, 1), posterior)
    moves = [Rotation(s, [x.parents[0].parents[1]])] if posterior == "joint" else []
    return Model(x, weights=3 * random.random(N), moves=moves)


def arithmetic(random):
    gain, level = Gaussian(2, 1, posterior="joint"), Gaussian(2)
    inputs = 0.5 * (factors() * gain + level) + factors("diagonal")
    scaled = Gaussian(1, rows=N) * Gaussian(4, 1) + Gaussian(4)
    noise = Gaussian(1, rows=N) + Gaussian(4) + 1
    return Model(read_out(random, inputs), Normal(data(random), scaled, noise, variance=0.1))


def nonlinear(random):
    s = factors("diagonal")
    h = Gaussian(3, Linear(Stack(s, 1), Gaussian((3, 3))), Gaussian(3, 2), rows=N)
    features = Stack(Bump(h), Rectifier(factors("diagonal")), s, 1)
    direct = Normal(data(random, 2), Bump(factors()), 1)
    return Model(read_out(random, features, "diagonal"), direct)


def structured(random):
    layer = HiddenLayer(factors(), Gaussian((3, 3), posterior="joint"), Gaussian(3, 2))
    return Model(read_out(random, layer), weights=1 + random.random(N))


def structured_read_outs(random):
    """The layer takes slopes by its pairs: each row's own, shared ones, and converted ones."""
    layers = [HiddenLayer(factors(), Gaussian((2, 3), posterior="joint"), 2) for _ in range(2)]
    logits = Linear(layers[0], Gaussian((3, 5), posterior="joint"), joint=True)
    return Model(
        Regression(data(random), layers[0], Gaussian((4, 5)), Gaussian(4)),
        Softmax(classes(random), logits),
        Normal(data(random, 5), layers[0], 0.5),
        Regression(np.nan_to_num(data(random)), layers[1], Gaussian((4, 5)), 0.5),
    )


def discrete(random):
    features = Stack(factors(), 1)
    seen = random.random((N, 2)) > 0.2
    mean = Linear(features, Gaussian((2, 3), posterior="joint"))
    logits = Gaussian(2, mean, Gaussian(2), rows=N, where=seen)
    return Model(
        Binary(data(random) > 0, Linear(features, Gaussian((4, 3), posterior="joint"))),
        Binary(np.where(seen, random.random((N, 2)), np.nan), logits, weight=20),
        Softmax(classes(random), Linear(features, Gaussian((3, 3), posterior="joint"), joint=True)),
        Softmax(classes(random), Gaussian(3), weight=random.random(N)),
    )


def regressions(random):
    """Complete and not, with inputs that are clustered, shared, and hidden behind a function."""
    own, gain = Stack(factors(clusters=3), 1), Gaussian(2, 1)
    weights = Gaussian((4, 3), clusters=3, posterior="joint")
    first = Regression(data(random), own, weights, Gaussian(4), weight=random.random((N, 4)))
    complete = np.nan_to_num(data(random))
    second = Regression(complete, own, Gaussian((4, 3)), Gaussian(1, clusters=3))
    third = Regression(complete, factors() * gain, Gaussian((4, 2), clusters=3), 0.5, weight=2)
    clusters = Mixture(first, second, third, start=random.dirichlet([1] * 3, N))
    return Model(clusters, weights=1 + random.random(N))


def two_maps(random):
    return Model(read_out(random, Linear(factors(), Gaussian((3, 2)), joint=True)))


def mixture(random):
    common = Gaussian(1, rows=N)
    x = read_out(random, Stack(factors(clusters=3), common, 1), clusters=3)
    return Model(Mixture(x, start=random.dirichlet([1] * 3, N)), weights=1 + random.random(N))


def sparse(random):
    s = SpikeAndSlab(5, Gaussian(5), Gaussian(1), rows=N, start=random.standard_normal((N, 5)))
    s.posterior = s.posterior._replace(inclusion=random.uniform(0.2, 0.8, (N, 5)))
    return Model(read_out(random, s))


def dynamic(random):
    past = Delay(2, rows=N, initial=Gaussian(2))
    s = factors(mean=Linear(past, Gaussian((2, 2), posterior="joint")), log_precision=Gaussian(2))
    past.follow(s)
    return Model(read_out(random, Stack(s, 1)))


def variances(random):
    s = factors("diagonal")
    noise = Gaussian(4, Linear(s, Gaussian((4, 2))), 1, rows=N)
    x = Normal(data(random), Linear(s, Gaussian((4, 2))), noise)
    return Model(x, Normal(data(random, 2), 0, s))


EXAMPLES = {
    each.__name__: each
    for each in (
        linear,
        arithmetic,
        nonlinear,
        structured,
        structured_read_outs,
        discrete,
        regressions,
        two_maps,
        mixture,
        sparse,
        dynamic,
        variances,
    )
} | {"diagonal": lambda random: linear(random, "diagonal")}


@pytest.fixture(params=EXAMPLES)
def model(request):
    """At a random posterior, in which no two entries are alike."""
    random = np.random.default_rng(0)
    model = EXAMPLES[request.param](random)
    for variable in model.variables:
        if isinstance(variable, Gaussian):
            root = 0.25 * random.standard_normal(variable.shape + variable.shape[-1:])
            covariance = root @ root.mT + 0.05 * np.eye(variable.shape[-1])
            model.assign(
                variable,
                variable.posterior_from(0.6 * random.standard_normal(variable.shape), covariance),
            )
    return model
