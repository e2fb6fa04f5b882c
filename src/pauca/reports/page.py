"""Self-contained HTML pages."""

import base64
import io
import warnings

import jinja2
import numpy as np
from markupsafe import Markup
from matplotlib.figure import Figure
from PIL import Image

from pauca._core.text import printable

_DOTS_PER_INCH = 200  # about twice a common screen's, so that figures stay sharp on dense ones
_WHITE = 255  # in an 8-bit image


def render(template: str, **values: object) -> str:
    """Return a filled template. Text is escaped, and the `png` filter embeds a figure or image."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("pauca.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        finalize=_printable,
    )
    environment.filters["png"] = _data_url
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # users' labels may be in any script
        return environment.get_template(template).render(values)


def _printable(value: object) -> object:
    """Spell out the control characters in whatever a page shows, as the terminal does."""
    if isinstance(value, Markup):  # the template's own, made of values that passed through here
        return value
    return printable(str(value))


def _data_url(picture: Figure | np.ndarray) -> str:
    """Return a figure, or an image with values from 0 to 1, as the data URL of a PNG."""
    png = io.BytesIO()
    if isinstance(picture, Figure):
        picture.savefig(png, format="png", dpi=_DOTS_PER_INCH)
    else:
        pixels = np.round(_WHITE * picture.clip(0, 1)).astype(np.uint8)
        Image.fromarray(pixels).save(png, "png")
    return "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()
