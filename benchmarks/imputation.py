"""The imputer on real tables beside its peers, its calibration, and a large table."""

import multiprocessing
import resource
import time
from functools import partial

import numpy as np
from scipy import stats

import pauca
from benchmarks import peer_imputers as peers
from benchmarks import real_tables as tables
from benchmarks.factor_problems import through_network
from benchmarks.measuring import header, row, timed

SEED = 2  # the settings were chosen with the cells that seeds 0 and 1 hide


def real_tables():
    pauca.Imputer().fit_transform(tables.hide(tables.load("wine"), 0))  # compiles
    for title, names in ("held out", tables.HELD_OUT), ("used in tuning", tables.TUNING):
        print(f"\nTables {title}. Errors are relative to missForest's, whose own is in sd.\n")
        titles = "missForest", "pauca", "miceforest", "5 neighbours", "labels: pauca", "forest"
        header("table", "shape", *titles, "90% covers", "seconds", "times faster")
        found = [(name, tables.load(name)) for name in names]
        results = np.array([_race(name, table) for name, table in found if table is not None])
        means, geometric = np.nanmean(results, 0), np.exp(np.nanmean(np.log(results), 0))
        _show("mean", "", np.r_[geometric[:4], means[4:7], geometric[7:]])


def _race(name, table):
    gappy, imputer = tables.hide(table, SEED), pauca.Imputer(random_state=0, n_jobs=1)
    seconds, filled = timed(partial(imputer.fit_transform, gappy))
    their_seconds, theirs = timed(partial(peers.miss_forest, gappy))
    errors = partial(tables.errors, table, gappy)
    (rmse, right), unit = errors(filled), errors(theirs)[0]
    others = (
        [np.nan] * 2
        if np.isnan(unit)
        else [errors(each(gappy))[0] for each in (peers.mice_forest, peers.neighbours)]
    )
    forest = np.nan if np.isnan(right) else errors(peers.random_forests(gappy))[1]
    numbers = table.select_dtypes("number")
    low, high = (each[numbers.columns] for each in imputer.interval(gappy))
    hidden = (gappy.isna() & table.notna())[numbers.columns].to_numpy(bool)
    inside = ((low <= numbers) & (numbers <= high)).to_numpy(bool)[hidden]
    covered = inside.mean() if inside.size else np.nan
    result = [
        unit,
        *np.divide([rmse, *others], unit),
        right,
        forest,
        covered,
        seconds,
        their_seconds / seconds,
    ]
    _show(name, "{} x {}".format(*table.shape), result)
    return result


def _show(name, shape, result):
    formats = [".3f"] * 4 + [".1%"] * 3 + [".2f", ".0f"]
    row(
        name,
        shape,
        *("" if np.isnan(x) else format(x, f) for x, f in zip(result, formats, strict=True)),
    )


def pooled_regression(tables):
    """Rubin's rules for the first column on the others: estimates, and half a 95% interval."""
    fits, (n_rows, size) = [], tables[0].shape
    for table in tables:
        design = np.c_[np.ones(n_rows), table[:, 1:]]
        estimates, misfit = np.linalg.lstsq(design, table[:, 0])[:2]
        fits.append(
            (estimates, misfit / (n_rows - size) * np.linalg.inv(design.T @ design).diagonal())
        )
    pooled = pauca.pool(fits, df=n_rows - size)
    return pooled.estimate.to_numpy(), (pooled.high - pooled.estimate).to_numpy()


def regression_with_gaps(n_rows, case, random):
    """A table (y, x1, x2, x3) with gaps that depend on known cells, and the true coefficients."""
    x = random.multivariate_normal(np.zeros(3), 0.5 + 0.5 * np.eye(3), n_rows)
    if case == "skewed and binary":
        x[:, 0], x[:, 1] = np.exp(x[:, 0] / 1.5), x[:, 1] > 0
    truth = np.array([1.0, 1.0, -0.7, 0.4])
    X = np.c_[truth[0] + x @ truth[1:] + random.standard_normal(n_rows), x]
    cause, targets = (3, [0, 1]) if case == "outcome and predictor" else (0, [1, 2])
    chances = stats.logistic.cdf(stats.zscore(X[:, cause]) - 0.8)
    for target in targets:
        X[random.random(n_rows) < chances, target] = np.nan
    return X, truth


def rubin(repeats=300, sizes=(150, 600)):
    header("a third missing from", "rows", "95% covers", "least", "most", "largest bias")
    for case in "two predictors", "outcome and predictor", "skewed and binary":
        for n_rows in sizes:
            random, misses, covered = np.random.default_rng([SEED, n_rows]), [], []
            for seed in range(repeats):
                X, truth = regression_with_gaps(n_rows, case, random)
                imputer = pauca.Imputer(random_state=seed, n_jobs=1).fit(X)
                estimates, reach = pooled_regression(imputer.draw(X, 20))
                misses.append(estimates - truth)
                covered.append(abs(estimates - truth) <= reach)
            shares = np.mean(covered, axis=0)
            figures = (f"{each:.1%}" for each in (shares.mean(), shares.min(), shares.max()))
            row(case, n_rows, *figures, f"{abs(np.mean(misses, axis=0)).max():.3f}")


def large_table():
    header("100,000 x 50", "seconds", "peak memory", "RMSE")
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        row("nonlinear, a fifth missing", *pool.apply(_fill_large))


def _fill_large():
    random = np.random.default_rng(SEED)
    whole = through_network(random.standard_normal((100_000, 8)), 30, 50, random)
    X, start = np.where(random.random(whole.shape) < 0.2, np.nan, whole), time.perf_counter()
    filled = pauca.Imputer(random_state=0).fit_transform(X)
    seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    rmse = np.sqrt(np.mean((filled - whole)[np.isnan(X)] ** 2))
    return f"{seconds:.0f}", f"{peak / 1e6:.2f} GB", f"{rmse:.3f}"
