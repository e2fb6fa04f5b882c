"""Every block's moments against sampling, and its slopes against finite differences."""

import numpy as np
import pytest
from scipy.special import log_expit, log_softmax
from scipy.stats import norm

from pauca import blocks

DRAWS = 20_000


def draw(variable, random):
    noise = random.standard_normal((DRAWS, *variable.shape))
    if isinstance(variable, blocks.SpikeAndSlab):
        inclusion, mean, var = variable.posterior
        return (random.random(noise.shape) < inclusion) * (mean + np.sqrt(var) * noise)
    root = np.linalg.cholesky(variable.moments().cov)
    return variable.mean + (root @ noise[..., None])[..., 0]


def sampler():
    """Gives samples of any block, by doing to samples what the block's definition says."""
    random, known = np.random.default_rng(1), {}

    def sample(block, ndim=None):
        if block not in known:
            known[block] = compute(block)
        return known[block].reshape(-1, *[1] * ((ndim or 0) - len(block.shape)), *block.shape)

    def compute(block):
        if isinstance(block, blocks.Variable):
            return draw(block, random)
        inputs = [sample(parent, len(block.shape)) for parent in block.parents]
        match type(block).__name__:
            case "Constant":
                return np.broadcast_to(block.values, (DRAWS, *block.shape))
            case "Sum":
                return sum(inputs)
            case "Product":
                return inputs[0] * inputs[1]
            case "Linear":
                return inputs[0] @ inputs[1].mT
            case "Bump":
                return np.exp(-(inputs[0] ** 2))
            case "Rectifier":
                return np.maximum(inputs[0], 0)
            case "Delay":
                return np.concatenate([inputs[0], inputs[1][:, :-1]], axis=1)
            case "Stack":
                leading = np.ones((DRAWS, *block.shape[:-1], 1))
                return np.concatenate([leading * part for part in inputs], axis=-1)
            case "_Deviation":
                return inputs[0] - block.parents[0].mean
            case "HiddenLayer":
                s = np.concatenate([inputs[0], np.ones((DRAWS, block.shape[0], 1))], axis=-1)
                h = s @ block.parents[1].mean.T + inputs[2]
                return np.concatenate([np.exp(-(h**2)), s], axis=-1)

    return sample


def assert_mean(samples, expected, label):
    error = np.abs(samples.mean(axis=0) - expected)
    assert (error <= 6 * samples.std(axis=0) / np.sqrt(len(samples)) + 1e-4).all(), label


def test_moments_agree_with_sampling(model):
    sample = sampler()
    for block in model.blocks:
        if isinstance(block, blocks.Function | blocks.Gaussian | blocks.SpikeAndSlab):
            values, moments = sample(block), model.moments(block)
            deviations = values - moments.mean
            assert_mean(values, moments.mean, block)
            assert_mean(deviations**2, moments.var, block)
            if block.has_exp:
                assert_mean(np.exp(values), moments.exp, block)
            if block.shape and not block.correlated:
                assert_mean(deviations[..., :, None] * deviations[..., None, :], moments.cov, block)


def test_costs_agree_with_sampling(model):
    sample = sampler()
    for term in model.terms:
        if isinstance(term, blocks.Mixture | blocks.LogShares | blocks.SpikeAndSlab):
            continue  # checked against closed forms in test_known_answers.py
        cost = term.cost(*map(model.moments, term.parents))
        weights = model.weights_of(term)
        assert model.cost_of(term) == pytest.approx(
            np.sum(cost * (1 if weights is None else weights))
        )
        inputs = [sample(parent, len(term.shape)) for parent in term.parents]
        if isinstance(term, blocks.Regression):
            losses = -norm.logpdf(term.data, inputs[0] @ inputs[1].mT, np.exp(-inputs[2] / 2))
            assert_mean((term.weight * losses).sum(-1), cost, term)
        elif isinstance(term, blocks.Gaussian):
            prior = norm.logpdf(sample(term), inputs[0], np.exp(-inputs[1] / 2))
            if term.joint:
                entropy = np.linalg.slogdet(2 * np.pi * np.e * term.moments().cov)[1] / 2
            else:
                entropy = (term.where * norm.entropy(0, np.sqrt(term.var))).sum(-1)
            assert_mean(-(term.where * prior).sum(-1) - entropy, cost, term)
        elif isinstance(term, blocks.Normal):
            scatter = term._value.var * np.exp(inputs[1]) / 2
            losses = scatter - norm.logpdf(term.data, inputs[0], np.exp(-inputs[1] / 2))
            assert_mean((term.weight * losses).sum(-1), cost, term)
        elif isinstance(term, blocks.Binary):
            losses = -term.data * log_expit(inputs[0]) - (1 - term.data) * log_expit(-inputs[0])
            # A product of Gaussians is only nearly Gaussian.
            assert (term.weight * losses).sum(-1).mean(0) == pytest.approx(cost, rel=0.03)
        else:
            exact = -term.weight * (term.data * log_softmax(inputs[0], -1)).sum(-1).mean(0)
            assert (exact - 0.02 <= cost).all()
            assert (cost <= exact + 0.2).all()


def test_slopes_agree_with_finite_differences(model):
    random = np.random.default_rng(2)
    for variable in model.variables:
        if isinstance(variable, blocks.LogShares):
            continue
        slopes, start = model.slopes(variable), variable.posterior
        weights = model.weights_of(variable)
        slopes = slopes if weights is None else slopes.weighted(weights)
        for field in ("mean", "variance", "var", "inclusion"):
            if not hasattr(start, field):
                continue
            direction = random.standard_normal(getattr(start, field).shape)
            if field == "variance" and variable.joint:
                direction += direction.mT

            def probe(
                step,
                variable=variable,
                start=start,
                field=field,
                direction=direction,
                slopes=slopes,
            ):
                """The children's cost, and the slopes' own prediction of it."""
                model.assign(
                    variable, start._replace(**{field: getattr(start, field) + step * direction})
                )
                own = model.moments(variable)
                frozen = model.cost() - own_cost(model, variable, start)
                parts = [
                    name
                    for name in ("mean", "var", "cov", "exp")
                    if getattr(slopes, name) is not None
                ]
                return frozen, sum(
                    np.sum(
                        getattr(slopes, name)
                        * getattr(own, name)
                        * np.ones(variable.shape + variable.shape[-1:] * (name == "cov"))
                    )
                    for name in parts
                )

            measured, predicted = np.subtract(probe(1e-6), probe(-1e-6)) / 2e-6
            assert measured == pytest.approx(predicted, rel=2e-4, abs=1e-5), (variable, field)
            model.assign(variable, start)


def own_cost(model, variable, start):
    """A variable's own term, without what the change did to its parents through a delay."""
    cost = variable.cost(*map(model.moments, variable.parents))
    if any(block.links_rows for block in model.blocks) and variable.per_row:
        moved = variable.posterior
        model.assign(variable, start)
        parents = [model.moments(parent) for parent in variable.parents]
        model.assign(variable, moved)
        cost = variable.cost(*parents)
    weights = model.weights_of(variable)
    return np.sum(cost * (1 if weights is None else weights))


def test_no_update_or_move_raises_the_cost(model):
    costs = [model.cost()]
    for _ in range(25):
        for variable in model.variables:
            model.update(variable)
            costs.append(model.cost())
        for move in model.moves:
            move.apply(model)
            costs.append(model.cost())
    assert np.diff(costs).max() < 1e-9
    assert costs[-1] < costs[0] - 1


def test_a_fit_ends_where_no_small_change_helps(model):
    model.fit(3000, tol=1e-11)
    assert model.converged
    assert np.diff(model.history).max() <= 0
    best, random = model.cost(), np.random.default_rng(3)
    assert best == model.history[-1]
    for variable in model.variables:
        start = variable.posterior
        for _ in range(4):
            nudged = [part * (1 + 1e-3 * random.standard_normal()) for part in start]
            if isinstance(variable, blocks.Gaussian):
                mean = start.mean + 1e-3 * random.standard_normal(variable.shape)
                model.assign(variable, variable.posterior_from(mean, nudged[1]))
            elif isinstance(variable, blocks.SpikeAndSlab):
                model.assign(variable, type(start)(start.inclusion**1.001, *nudged[1:]))
            elif isinstance(variable, blocks.LogShares):
                model.assign(variable, type(start)(*nudged))
            assert model.cost() > best - 1e-7, variable
        model.assign(variable, start)
