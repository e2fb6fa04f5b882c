import inspect
import re
from pathlib import Path

import pytest
from sklearn.base import BaseEstimator

from docs import make_reference

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
PUBLIC = {
    f"{module.__name__}.{name}": thing
    for module in make_reference.modules()
    for name, thing in make_reference.public_names(module)
}
ESTIMATORS = [
    name
    for name, thing in PUBLIC.items()
    if inspect.isclass(thing) and issubclass(thing, BaseEstimator)
]


def test_the_reference_follows_the_docstrings():
    assert make_reference.PAGE.read_text("utf-8") == make_reference.page(), "run make_reference.py"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for target, _, anchor in re.findall(
        r"\]\((?!http)([^)#\s]*)(#([^)]*))?\)", page.read_text("utf-8")
    ):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), flags=re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


@pytest.mark.parametrize("name", PUBLIC)
def test_every_parameter_is_documented(name):
    section = make_reference.sections(PUBLIC[name].__doc__).get("Parameters", "")
    documented = {
        each.lstrip("*")
        for names, _, _ in make_reference.entries(section)
        for each in names.split(", ")
    }
    assert documented == {each.name for each in make_reference.parameters(PUBLIC[name])}


@pytest.mark.parametrize("name", ESTIMATORS)
def test_every_estimator_has_an_example(name):
    assert ">>>" in make_reference.sections(PUBLIC[name].__doc__).get("Examples", "")


def test_each_kind_of_section_becomes_markdown():
    docstring = """Add.

    Parameters
    ----------
    a, b : int
        The terms, on
        two lines.
    **options

    Returns
    -------
    total : int

    See Also
    --------
    pauca.encode, numpy.add : Others.

    References
    ----------
    First (1900), A title on
    two lines.
    Second (1901).

    Examples
    --------
    >>> for a in [1]:
    ...     print(add(a, 2))
    3
    """
    assert make_reference.markdown(docstring).split("\n\n") == [
        "Add.",
        "Parameters:",
        "- `a, b` (int): The terms, on two lines.\n- `**options`",
        "Returns: `total` (int)",
        "See also: [`pauca.encode`](#encode), `numpy.add`: Others.",
        "References:",
        "- First (1900), A title on two lines.\n- Second (1901).",
        "```python\nfor a in [1]:\n    print(add(a, 2))\n# 3\n```",
    ]


def test_a_shared_method_is_described_once():
    page = make_reference.page()
    assert page.count("**`impute(") == 1
    assert re.search(r"`impute`.*: as in \[`FactorAnalysis`\]", page)
    assert ">>>" not in page
