"""Work out what type each column has, where it is not declared."""

import re
from collections import defaultdict
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from pauca.tables.cells import Cells
from pauca.tables.codes import kind_of_code, names_a_code
from pauca.tables.columns import CARRIED, MODELLED, Binomial, Column

_ROWS_TO_TRUST_LEVELS = 20
_MOST_ORDINAL_LEVELS = 10
_NUMBERS_TO_DOUBT_TEXT = 10
_LEAST_CODE_DIGITS = 5  # text of so many digits in every cell is a postcode or the like
_SKEWED = 1.0
_LARGEST_LEAST_COUNT = 5  # where all values are larger, being whole hardly matters

_NUMBER = re.compile(r"\s*[-+]?[\d.,]+([eE][-+]?\d+)?\s*")
_CODE = re.compile(r"0\d+|-?\d{16,}|\+[\d ]{8,}")  # digits that a number would not keep
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = (
    rf"\d{{1,4}}[-/. ]+(\d\d?|{_MONTH})[-/., ]+\d{{1,4}}|{_MONTH} \d\d?(st|nd|rd|th)?,? \d{{4}}"
    rf"|(19|20)\d\d[-/](0[1-9]|1[0-2])|{_MONTH}[- ]\d{{2,4}}|\d\d?(st|nd|rd|th)? {_MONTH},? \d{{4}}"
)
_DATE = re.compile(rf"(\w+day, )?({_DAY})([T ]\d.*)?|\d\d?:\d\d(:\d\d)?( ?[ap]m)?", re.IGNORECASE)


def describe(
    cells: Cells,
    declared: Mapping[Any, Any] | None,
    weights: np.ndarray,
    most_levels: int,
    rescale: bool = True,
) -> list[Column]:
    """From the rows that have weight. Without `rescale`, no number is taken as skewed or graded."""
    if not isinstance(declared, Mapping | None):
        raise ValueError(
            f"columns must map names to types, as in {{'q1': 'binary'}}; got {declared!r}"
        )
    kinds = {_place(cells, name): kind for name, kind in (declared or {}).items()}
    if not weights.all():
        cells, weights = cells.rows(weights > 0), weights[weights > 0]
    # The first rows spare most columns a full look.
    head = np.sort(cells.numbers[:64], axis=0)
    plain = (np.diff(head, axis=0) > 0).sum(axis=0) > 1
    plain &= (head % 1 > 0).any(axis=0) & ((head[0] < 0) | (not rescale))
    columns = []
    for place, name in enumerate(cells.names):
        kind = kinds.get(place)
        if isinstance(kind, Binomial):
            columns.append(_binomial(cells, place, kind.trials))
        elif kind in CARRIED:
            columns.append(Column(name, kind))
        elif not (kind is None or kind in MODELLED or isinstance(kind, list | tuple)):
            raise ValueError(
                f"Column {name!r} has the unknown type {kind!r}; use one of "
                f"{', '.join(MODELLED)}, ignored, a list of levels in order, or Binomial"
            )
        elif plain[place] and kind in (None, "continuous"):
            columns.append(Column(name, "continuous"))
        else:
            columns.append(_inspected(cells, place, kind, weights, most_levels, rescale))
    for other in [column.trials_column for column in columns]:
        if other is not None and kinds.get(other) not in (None, "count", "continuous"):
            raise ValueError(f"Column {cells.names[other]!r} holds trials; give it no other type")
        if other is not None and other not in kinds:
            columns[other] = Column(cells.names[other], "trials", least=0, whole=True)
    return columns


def require_varying(columns: list[Column], n_rows: int) -> None:
    if all(column.kind in (*CARRIED, "constant") for column in columns):
        raise ValueError(
            f"No column varies over these {n_rows} samples, apart from any identifiers, "
            "dates and text, so there is nothing to fit"
        )


def most_distinct(cells: Cells, place: int, declared: Any, most_levels: int) -> int:
    """How many different values a column may have, and still be taken as levels."""
    name = cells.names[place]
    is_declared = isinstance(declared, Mapping) and name in declared
    grouped = is_declared or place in cells.labels or names_a_code(name)
    return most_levels if grouped else _MOST_ORDINAL_LEVELS


def _inspected(
    cells: Cells, place: int, declared: Any, weights: np.ndarray, most_levels: int, rescale: bool
) -> Column:
    name, dtype, present = cells.names[place], cells.dtypes.get(place), ~cells.gaps(place)
    if dtype in ("date", "text") and declared:
        raise ValueError(f"Column {name!r} holds {dtype} values; convert it to numbers or labels")
    if (dtype in CARRIED and not declared) or not present.any():
        return Column(name, str(dtype) if present.any() else "empty")
    if place not in cells.labels:
        values, owners = np.unique(cells.numbers[present, place], return_inverse=True)
        counts = np.bincount(owners, weights[present])
        kind = declared or _kind_of_numbers(name, values, counts, most_levels, rescale)
        return _column(name, kind, values.tolist(), counts, declared, most_levels)
    tally: dict[Any, float] = defaultdict(float)
    for label, weight in zip(cells.labels[place][present], weights[present].tolist(), strict=True):
        tally[label] += weight
    levels = sorted(tally, key=lambda level: (isinstance(level, str), level))
    counts = np.array([tally[level] for level in levels])
    if isinstance(dtype, list) and declared in (None, "ordinal"):
        declared = dtype
    elif declared == "ordinal" and any(isinstance(level, str) for level in levels):
        raise ValueError(
            f"The labels of column {name!r} have no known order; in place of 'ordinal', list "
            f"them from low to high. They include {levels[:10]}"
        )
    elif declared in ("continuous", "skewed", "positive", "count"):
        raise ValueError(
            f"Column {name!r} holds labels such as {levels[-1]!r}, so it is not {declared}"
        )
    kind = declared or _kind_of_labels(name, levels, counts, most_levels)
    return _column(name, kind, levels, counts, declared, most_levels)


def _kind_of_numbers(
    name: Any,
    values: np.ndarray,
    counts: np.ndarray,
    most_levels: int,
    rescale: bool,
) -> str:
    whole, rows = not (values % 1).any(), counts.sum()
    if kind := kind_of_code(name, values, counts):
        names_groups = kind == "identifier" and len(values) <= min(rows / 3, most_levels)
        return "categorical" if names_groups else kind
    enough = rows >= max(_ROWS_TO_TRUST_LEVELS, 4 * min(len(values), _MOST_ORDINAL_LEVELS))
    if values.tolist() == [0, 1] or (whole and enough and len(values) == 2):
        return "binary"
    if not (rescale and enough):
        return "continuous"
    if whole and len(values) <= _MOST_ORDINAL_LEVELS:
        return "ordinal"
    if values[0] < 0 or len(values) < 3 or (skewness := _skewness(values, counts)) < _SKEWED:
        return "continuous"
    if whole and values[0] <= _LARGEST_LEAST_COUNT:
        return "count"
    straightened = _skewness(np.arcsinh(values / _bend(values, counts)), counts)
    return "skewed" if abs(straightened) < skewness / 2 else "continuous"


def _kind_of_labels(name: Any, levels: list[Any], counts: np.ndarray, most_levels: int) -> str:
    texts = [
        level.strip() for level in levels[:: 1 + len(levels) // 1000] if isinstance(level, str)
    ]
    if texts and sum(bool(_DATE.fullmatch(text)) for text in texts) > 0.8 * len(texts):
        return "date"
    words = [text for text in texts if not _NUMBER.fullmatch(text)]
    lengths = {len(text) if text.isdigit() else 0 for text in texts}
    are_alike = len(lengths) == 1 and min(lengths) >= _LEAST_CODE_DIGITS
    are_codes = are_alike or any(map(_CODE.fullmatch, texts)) or names_a_code(name)
    numbers = sum(not isinstance(level, str) for level in levels) + len(texts) - len(words)
    if texts and numbers >= max(_NUMBERS_TO_DOUBT_TEXT, len(words)) and not are_codes:
        raise ValueError(
            f"Column {name!r} holds numbers, but {'also' if words else 'as'} text such as "
            f"{(words or texts)[-1]!r}. "
            "Convert it, with NaN for missing values, or declare it categorical or ignored."
        )
    rarely_repeated = len(levels) > max(5, counts.sum() * (0.5 if len(levels) > 20 else 0.9))
    if rarely_repeated or len(levels) > most_levels:
        wordy = sum(text.count(" ") for text in texts) > 1.5 * len(texts)
        return "text" if wordy else "identifier"
    return "categorical"


def _column(
    name: Any, kind: Any, levels: list[Any], counts: np.ndarray, declared: Any, most_levels: int
) -> Column:
    if kind in CARRIED:
        return Column(name, kind)
    if isinstance(kind, list | tuple):
        ranks = {level: rank for rank, level in enumerate(kind)}
        if unlisted := [level for level in levels if level not in ranks]:
            raise ValueError(f"Column {name!r} holds {unlisted[0]!r}, which is not in {kind}")
        order = np.argsort([ranks[level] for level in levels])
        kind, levels, counts = "ordinal", [levels[at] for at in order], counts[order]
    is_numbers, whole = all(isinstance(level, float) for level in levels), declared is not None
    if kind == "binary" and is_numbers and levels[0] >= 0 and levels[-1] <= 1:
        return Column(name, kind, [0.0, 1.0], whole=whole)
    if len(levels) == 1:
        return Column(name, "constant", levels)
    if kind == "continuous":
        return Column(name, kind)
    if kind in ("skewed", "positive", "count"):
        if kind != "skewed" and levels[0] < 0:
            raise ValueError(f"Column {name!r} is declared {kind}, but holds {levels[0]:g}")
        if kind == "count" and (parts := [level for level in levels if level % 1]):
            raise ValueError(f"Column {name!r} is declared count, but holds {parts[0]:g}")
        bend, least = _bend(np.array(levels), counts), 0.0 if levels[0] >= 0 else -np.inf
        return Column(name, kind, bend=bend, least=least, whole=whole and kind == "count")
    if len(levels) > (2 if kind == "binary" else most_levels):
        limit = "a binary column has 2" if kind == "binary" else f"the limit is {most_levels:,}"
        raise ValueError(f"Column {name!r} has {len(levels):,} different values, but {limit}")
    kind = "binary" if len(levels) == 2 else kind
    shares = (counts / counts.sum()).tolist() if kind == "ordinal" else []
    return Column(name, kind, levels, shares, whole=whole)


def _skewness(values: np.ndarray, counts: np.ndarray) -> Any:
    shares, values = counts / counts.sum(), values / abs(values).max()
    deviations = values - (values @ shares)[..., None]
    squares = deviations * deviations
    return (squares * deviations) @ shares / (squares @ shares) ** 1.5


def _bend(values: np.ndarray, counts: np.ndarray) -> float:
    """The scale at which asinh leaves least skew. Zeros must not fall far from the rest."""
    sizes = abs(values[values != 0])
    bends = np.median(sizes) * 2.0 ** np.arange(-8, 5)
    bends = np.maximum(bends, sizes.min() if (values == 0).any() else 0)
    return float(bends[abs(_skewness(np.arcsinh(values / bends[:, None]), counts)).argmin()])


def _binomial(cells: Cells, place: int, trials: Any) -> Column:
    name, counts = cells.names[place], cells.numbers[:, place]
    if np.isnan(counts).all():
        raise ValueError(f"Column {name!r} has no counts")
    column = Column(name, "binomial", least=0, whole=not (counts % 1 > 0).any())
    if isinstance(trials, Real):
        if not 0 < float(trials) < np.inf:
            raise ValueError(f"The trials of column {name!r} must be above 0; got {trials}")
        column.trials = [float(trials)]
        return column
    column.trials_column = other = _place(cells, trials)
    if other == place or np.isnan(cells.numbers[:, other]).all():
        raise ValueError(f"The trials of column {name!r} must be another column of numbers")
    shares = (np.arange(100) + 0.5) / 100
    column.trials = np.nanquantile(cells.numbers[:, other], shares, method="nearest").tolist()
    return column


def _place(cells: Cells, name: Any) -> int:
    if name not in cells.names:
        raise ValueError(f"X has no column {name!r}; its columns start with {cells.names[:8]}")
    return cells.names.index(name)
