import numpy as np
import pytest

from pauca.factors import base, streaming
from pauca.sparse import estimator
from pauca.sparse.learning import fitting
from pauca.streams import applying, source
from pauca.tables import sampling


@pytest.fixture
def small_limits(monkeypatch):
    """So that a few thousand rows count as more than memory holds."""
    for module in applying, estimator, streaming, sampling:
        monkeypatch.setattr(module, "BLOCK_CELLS", 2**14)
    monkeypatch.setattr(source, "SMALL_CELLS", 2**17)
    monkeypatch.setattr(fitting, "_LEAST_WORK", 2**22)
    monkeypatch.setattr(base, "_SAMPLE_CELLS", 0)


@pytest.fixture
def sharded(tmp_path):
    """Save an array or frame as uneven shards, and return their folder."""

    def save(X, count=5, name="shards"):
        (folder := tmp_path / name).mkdir()
        edges = np.linspace(0, 1, count + 1) ** 1.3 * len(X)
        for number, start in enumerate(edges[:-1].astype(int)):
            rows = X[start : int(edges[number + 1])]
            if isinstance(X, np.ndarray):
                np.save(folder / f"part-{number}.npy", rows)
            else:
                rows.to_parquet(folder / f"part-{number}.parquet", row_group_size=700)
        return folder

    return save
