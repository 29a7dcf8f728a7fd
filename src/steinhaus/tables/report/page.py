"""What the reports share: templates that escape all text, and figures inside the file."""

import base64
import functools
from collections.abc import Callable
from typing import NamedTuple

import jinja2
import numpy as np

from steinhaus.base.errors import counted
from steinhaus.plot.colors import color
from steinhaus.tables.formatting import percent, sentence, shortened
from steinhaus.tables.prepare.outcomes import Outcome
from steinhaus.tables.report.chart import Chart
from steinhaus.tables.store.table import Table


class ReportFigure(NamedTuple):
    title: str
    caption: str
    source: str


def picture(title: str, caption: str, chart: Chart) -> ReportFigure:
    """Return a chart as an image, which can neither run a script nor clash with the page."""
    encoded = base64.b64encode(chart.svg().encode()).decode()
    return ReportFigure(title, caption, f"data:image/svg+xml;base64,{encoded}")


def source_name(table: Table) -> str:
    """Return the file's name without its folder, which may reveal more than the author wants."""
    return table.path.name if table.path else "the table"


def outcome_title(outcome: Outcome) -> str:
    is_plain = outcome.category is None or outcome.category.lower() in ("yes", "true")
    return sentence(outcome.column) + ("" if is_plain else f": {outcome.category}")


def ruler(outcome: Outcome) -> Callable[[float], float]:
    """Return a map from an outcome's values to percent of a bar. Wide intervals are clipped."""
    low, high = np.nanmin(outcome.means), np.nanmax(outcome.means)
    margin = (high - low) / 2
    low = max(low - margin, np.nanmin([low, *outcome.lows]))
    high = min(high + margin, np.nanmax([high, *outcome.highs]))
    return lambda value: round(float(np.clip(100 * (value - low) / (high - low or 1), 0, 100)), 1)


@functools.cache
def _templates() -> jinja2.Environment:
    folders = "tables/report/templates", "tables/track/templates", "tasks"
    templates = jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.PackageLoader("steinhaus", each) for each in folders]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    filters = percent, sentence, shortened, counted, color, ruler, outcome_title
    templates.filters |= {function.__name__: function for function in filters}
    return templates


def render(template: str, is_page: bool, **values: object) -> str:
    """Return a whole page, or a fragment for a notebook."""
    return _templates().get_template(template).render(is_page=is_page, **values)
