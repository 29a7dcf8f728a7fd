"""The README's chart. It times nothing, and is drawn from the tables in docs/performance.md."""

from pathlib import Path
from typing import NamedTuple

from matplotlib.ticker import LogLocator

from benchmarks.harness import Options, Table, times
from steinhaus.plot.canvas import canvas
from steinhaus.plot.colors import INK, MUTED

DOCS = Path(__file__).parents[2] / "docs"
PICTURE = DOCS / "images" / "headline.png"

#: The job and its rival, then the table and its columns of speed and of inertia.
JOBS = [
    ("The default fit, k from 1,024 to 65,536", "e-means", "large", "Speed", "Inertia"),
    ('effort="draft" on the same', "SuperKMeans' hierarchical mode", "draft", "Speed", "Inertia"),
    (
        "The default fit, k from 10 to 1,024",
        "e-means",
        "fit",
        "Speed against e-means",
        "Inertia against e-means",
    ),
    ("The same fits", "scikit-learn", "fit", "Speed, default", "Inertia, default"),
    (
        "The default fit on sparse rows",
        "scikit-learn",
        "fit-sparse",
        "Speed, default",
        "Inertia, default",
    ),
    (
        "Up to 50 iterations from the same centres",
        "the fastest of scikit-learn, intelex, faiss and OpenCV",
        "iterations",
        "Speed",
        "Inertia",
    ),
    ("predict", "the faster of scikit-learn and faiss", "predict", "Speed", None),
]


class Headline(NamedTuple):
    job: str
    rival: str
    mean: float
    speeds: list[float]
    inertias: list[float]


def published(table: str, column: str) -> dict[str, float]:
    """A column's numbers, by the first cells of their rows."""
    page = (DOCS / "performance.md").read_text(encoding="utf-8")
    block = page.split(f"<!-- {table} -->\n")[1].split(f"\n<!-- /{table} -->")[0]
    header, _, *rows = (
        [cell.strip(" *") for cell in line.split("|")[1:]] for line in block.splitlines()
    )
    place = header.index(column)
    return {row[0]: float(row[place].rstrip("x%")) for row in rows if row[place]}


def headlines() -> list[Headline]:
    found = []
    for job, rival, table, speed, inertia in JOBS:
        speeds = published(table, speed)
        mean, _ = speeds.pop("geometric mean"), speeds.pop("worst")
        inertias = published(table, inertia).values() if inertia else []
        found.append(Headline(job, rival, mean, list(speeds.values()), list(inertias)))
    return found


def run(options: Options) -> list[Table]:
    rows = headlines()
    with canvas(9, 0.62 * len(rows) + 0.9) as (figure, axes):
        beside = axes.get_yaxis_transform()
        for y, row in enumerate(rows):
            axes.barh(y, row.mean - 1, 0.5, 1, color="#b9d5ea")
            axes.plot(row.speeds, [y] * len(row.speeds), "o", color="#1f5f94", ms=4, alpha=0.8)
            axes.text(-0.02, y - 0.02, row.job, transform=beside, ha="right", va="bottom")
            small = {"transform": beside, "va": "top", "size": 8.5, "color": "#666666"}
            axes.text(-0.02, y + 0.06, f"against {row.rival}", ha="right", **small)
            axes.text(1.02, y - 0.02, times(row.mean), transform=beside, va="bottom", weight="bold")
            if row.inertias:
                span = f"inertia {min(row.inertias):+.1f}% to {max(row.inertias):+.1f}%"
                axes.text(1.02, y + 0.06, span, **small)
        axes.axvline(1, color=INK, linewidth=0.8)
        axes.set(xscale="log", yticks=[], ylim=(len(rows) - 0.5, -0.5))
        axes.set_xlabel("Times as fast. A dot is a workload, and a bar their geometric mean.")
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.xaxis.set_major_formatter("{x:g}x")
        axes.xaxis.set_minor_formatter("")
        axes.grid(axis="x", color=MUTED, linewidth=0.3)
        axes.set_axisbelow(True)
        axes.spines[["top", "right", "left"]].set_visible(False)
        # A test compares this description with the tables.
        figure.savefig(PICTURE, dpi=130, metadata={"Description": repr(rows), "Software": None})
    return []
