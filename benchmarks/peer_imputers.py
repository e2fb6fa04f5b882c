"""Other imputers, each as a function from a frame with gaps to a full one."""

import warnings

import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesRegressor, RandomForestClassifier, RandomForestRegressor

with warnings.catch_warnings(action="ignore"):  # scikit-learn 1.10 has no more need of it
    from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, KNNImputer


def miss_forest(gappy):
    imputer = IterativeImputer(ExtraTreesRegressor(100, random_state=0), max_iter=6)
    with warnings.catch_warnings(action="ignore"):  # that six rounds did not converge
        return _through_codes(gappy, imputer.fit_transform)


def neighbours(gappy):
    """Five nearest rows, on standardised columns and one-hot labels. It leaves labels unfilled."""
    numbers = gappy.select_dtypes("number")
    parts = [(numbers - numbers.mean()) / numbers.std()]
    for name in gappy.columns.difference(numbers.columns):
        parts.append(pd.get_dummies(gappy[name], dtype=float).mask(gappy[name].isna(), axis=0))
    filled = KNNImputer().fit_transform(np.hstack(parts))[:, : numbers.shape[1]]
    return gappy.fillna(
        numbers.mean() + numbers.std() * pd.DataFrame(filled, None, numbers.columns)
    )


def mice_forest(gappy):
    """Without mean matching, which would add noise to each prediction."""
    import miceforest

    labels = gappy.columns.difference(gappy.select_dtypes("number").columns)
    plain = gappy.astype(dict.fromkeys(labels, "category"))
    plain.columns = [f"c{place}" for place in range(gappy.shape[1])]
    with warnings.catch_warnings(action="ignore"):
        kernel = miceforest.ImputationKernel(plain, mean_match_candidates=0, random_state=0)
        kernel.mice(6, num_threads=1)
        return kernel.complete_data().set_axis(gappy.columns, axis=1)


def random_forests(gappy):
    """Rounds of random forests that classify labels, as in Stekhoven and Buehlmann (2012)."""
    is_number = gappy.columns.isin(gappy.select_dtypes("number").columns)

    def fill(codes):
        gaps, frame = np.isnan(codes), pd.DataFrame(codes)
        codes = np.where(gaps, np.where(is_number, frame.mean(), frame.mode().iloc[0]), codes)
        for place in np.tile(np.argsort(gaps.sum(axis=0)), 6):
            if (missing := gaps[:, place]).any():
                kind = RandomForestRegressor if is_number[place] else RandomForestClassifier
                forest, others = (
                    kind(max_features="sqrt", random_state=0),
                    np.delete(codes, place, 1),
                )
                forest.fit(others[~missing], codes[~missing, place])
                codes[missing, place] = forest.predict(others[missing])
        return codes

    return _through_codes(gappy, fill)


def _through_codes(gappy, fill):
    names = gappy.columns.difference(gappy.select_dtypes("number").columns)
    labels = {name: pd.Categorical(gappy[name]) for name in names}
    codes = gappy.assign(**{n: np.where(c.isna(), np.nan, c.codes) for n, c in labels.items()})
    filled = pd.DataFrame(fill(codes.to_numpy(float)), gappy.index, gappy.columns)
    return filled.assign(
        **{n: c.categories[filled[n].round().astype(int)] for n, c in labels.items()}
    )
