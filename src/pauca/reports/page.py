"""Self-contained HTML pages."""

import base64
import io
import warnings
from typing import Any

import jinja2
import numpy as np
from markupsafe import Markup
from matplotlib.figure import Figure
from PIL import Image

from pauca._core.text import printable


def render(template: str, **values: Any) -> str:
    """Fill in a template. Text is escaped, and the `png` filter embeds a figure or image."""
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("pauca.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        finalize=_printable,
    )
    pages.filters["png"] = _data_url
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # users' labels may be in any script
        return pages.get_template(template).render(values)


def _printable(value: object) -> object:
    """Spell out the control characters in whatever a page shows, as the terminal does."""
    if isinstance(value, Markup):  # the template's own, made of values that passed through here
        return value
    return printable(str(value))


def _data_url(picture: Figure | np.ndarray) -> str:
    """An image's shades run from 0 to 1."""
    png = io.BytesIO()
    if isinstance(picture, Figure):
        picture.savefig(png, format="png", dpi=200)
    else:
        Image.fromarray(np.round(255 * picture.clip(0, 1)).astype(np.uint8)).save(png, "png")
    return "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()
