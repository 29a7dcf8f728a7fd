"""What the reports share: templates that escape all text, and figures inside the file."""

import base64
import functools
import io
from collections.abc import Callable
from typing import Any, NamedTuple

import jinja2
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_hex

from steinhaus.base.errors import counted
from steinhaus.plot.canvas import canvas
from steinhaus.plot.style import cluster_colors
from steinhaus.tables.prepare.outcomes import Outcome
from steinhaus.tables.store.table import Table
from steinhaus.tables.wording import percent, shortened


class ReportFigure(NamedTuple):
    title: str
    caption: str
    source: str


def picture(
    title: str, caption: str, draw: Callable[[Axes], object], size: tuple[float, float] = (4.2, 2.9)
) -> ReportFigure:
    """As an image, an SVG can neither run a script nor clash with the page around it."""
    with canvas(*size) as (figure, ax):
        draw(ax)
        figure.savefig(
            svg := io.BytesIO(), format="svg", dpi=170, metadata={"Date": None, "Creator": None}
        )
    content = svg.getvalue().replace(b"'DejaVu Sans'", b"system-ui")
    # XML has no control characters.
    content = content.translate(None, bytes(set(range(32)) - set(b"\t\n\r")))
    return ReportFigure(
        title, caption, "data:image/svg+xml;base64," + base64.b64encode(content).decode()
    )


def color(cluster: int) -> str:
    return to_hex(cluster_colors([cluster])[0])


def source_name(table: Table) -> str:
    """Never the folder, which may say more about the author than they want to pass on."""
    return table.path.name if table.path else "the table"


def _ruler(outcome: Outcome) -> Callable[[float], float]:
    """From an outcome's values to percent of a bar. The widest intervals may run off its ends."""
    low, high = np.nanmin(outcome.means), np.nanmax(outcome.means)
    room = (high - low) / 2
    low = max(low - room, np.nanmin([low, *outcome.lows]))
    high = min(high + room, np.nanmax([high, *outcome.highs]))
    return lambda value: round(float(np.clip(100 * (value - low) / (high - low or 1), 0, 100)), 1)


@functools.cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.ChoiceLoader(
            [
                jinja2.PackageLoader("steinhaus.tables.report"),
                jinja2.PackageLoader("steinhaus", "tasks"),
            ]
        ),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {
        "percent": percent,
        "shortened": shortened,
        "counted": counted,
        "color": color,
        "ruler": _ruler,
    }
    return templates


def render(template: str, is_page: bool, **values: Any) -> str:
    """A whole page, or a fragment for a notebook."""
    return _templates().get_template(template).render(is_page=is_page, **values)
