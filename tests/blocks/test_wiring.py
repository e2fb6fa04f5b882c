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
    Softmax,
    Stack,
    WiringError,
)

X = np.full((5, 2), 0.5)


def weights():
    return Gaussian((2, 2))


def two_delays(s):
    first, second = Delay(2, rows=5), Delay(2, rows=5)
    x = Normal(X, first * second, 0)
    first.follow(s), second.follow(s)
    return Model(x)


def delayed(s):
    past = Delay(2, rows=5)
    past.follow(s)
    return past


@pytest.mark.parametrize(
    ("wire", "remedy"),
    [
        (lambda s: s * s, "through a Gaussian of its own"),
        (lambda s: s + 2 * s, "through a Gaussian of its own"),
        (lambda s: Stack(s, Bump(s)), "through a Gaussian of its own"),
        (lambda s: Normal(X, s, s), "through a Gaussian of its own"),
        (two_delays, "through a Gaussian of its own"),
        (lambda s: Bump(s + 1), "Make that the mean of a Gaussian"),
        (lambda s: Normal(X, 0, 2 * s), "mean of a diagonal Gaussian"),
        (lambda s: Gaussian(2, 0, Bump(s), rows=5), "mean of a diagonal Gaussian"),
        (lambda s: Linear(Linear(s, weights()), weights()), "joint=True"),
        (lambda s: Softmax(X, Linear(s, weights())), "joint=True"),
        (lambda s: Linear(s + Gaussian(1), weights()), "Put a Gaussian between"),
        (lambda s: Linear(Bump(Gaussian(2, rows=5, posterior="joint")), weights()), "correlated"),
        (lambda s: Linear(s, Gaussian((2, 3))), r"\(outputs, k\)"),
        (lambda s: s + Gaussian(3), "do not fit together"),
        (lambda s: Gaussian(1, s, rows=5), "larger than its child"),
        (lambda s: Gaussian((5, 2), s), "rows= too"),
        (lambda s: Normal(X, s, 0) + 1, "use its data"),
        (lambda s: Model(Normal(X, Delay(2, rows=5), 0)), "follow"),
        (
            lambda s: Model(Normal(X, s + delayed(s), 0), weights=np.ones(5)),
            "weight the observations",
        ),
        (lambda s: Model(Normal(X, s, 0), Normal(X[:3], 0, 0)), "one number of rows"),
        (lambda s: Model(Normal(X, Gaussian(2, clusters=3), 0)), "through a Mixture"),
        (lambda s: Mixture(Normal(X, s, 0)), "clusters="),
        (lambda s: HiddenLayer(s, Gaussian((4, 3)), 0), 'posterior="joint"'),
    ],
)
def test_wrong_wiring_is_refused_with_a_remedy(wire, remedy):
    with pytest.raises(WiringError, match=remedy):
        wire(Gaussian(2, rows=5))


@pytest.mark.parametrize(
    ("observe", "cause"),
    [
        (lambda: Normal([[np.inf]], 0, 0), r"data\[0, 0\] is infinite"),
        (lambda: Normal(X, 0, 0, weight=-1), "not negative"),
        (lambda: Normal(X, np.nan, 0), "only observations can be missing"),
        (lambda: Normal(X, 0, 0, variance=-5), "variance must be"),
        (lambda: Normal([1, 2], 0, 0), r"data\[:, None\]"),
        (lambda: Binary(X[:, :1], 0, weight=np.ones(5)), r"weight\[:, None\]"),
        (lambda: Binary([[2]], 0), "between 0 and 1"),
        (lambda: Softmax([[1, 1]], Gaussian(2)), "add up to 1"),
        (lambda: Model(Normal(X, 0, 0), weights=[1, 2]), "5 finite numbers"),
    ],
)
def test_bad_data_is_named(observe, cause):
    with pytest.raises(ValueError, match=cause):
        observe()
