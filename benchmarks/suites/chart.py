"""The README's chart. It times nothing, and is drawn from the tables in docs/performance.md."""

from pathlib import Path
from typing import NamedTuple

from matplotlib.ticker import LogLocator

from benchmarks.harness import Options, Table, times
from steinhaus.plot.canvas import canvas
from steinhaus.plot.colors import INK, MUTED

DOCS = Path(__file__).parents[2] / "docs"
PICTURE = DOCS / "images" / "headline.png"

#: Calls and their rivals in the table "shapes", and what the chart calls them.
SHOWN = {
    ("`KMeans.fit`", "scikit-learn"): "KMeans",
    ("`KMeans.fit`", "e-means"): "KMeans",
    ("`KMeans.fit`", "faiss"): "KMeans",
    ("`KMeans.predict`", "scikit-learn"): "predict",
    ("`MiniBatchKMeans.fit`", "scikit-learn"): "MiniBatchKMeans",
    ("`GaussianMixture.fit`", "scikit-learn"): "GaussianMixture",
    ("`KMedoids.fit`", "kmedoids"): "KMedoids",
    ("`KPrototypes.fit`", "kmodes"): "KPrototypes",
    ("`choose_k`", "scikit-learn"): "choose_k",
}


class Headline(NamedTuple):
    job: str
    rival: str
    mean: float
    worst: float
    best: float


def headlines() -> list[Headline]:
    page = (DOCS / "performance.md").read_text(encoding="utf-8")
    block = page.split("<!-- shapes -->\n")[1].split("\n<!-- /shapes -->")[0]
    rows = ([cell.strip() for cell in line.split("|")[1:]] for line in block.splitlines())
    return [
        Headline(SHOWN[call, rival], rival, *(float(cell.rstrip("x")) for cell in cells[:3]))
        for call, rival, *cells in rows
        if (call, rival) in SHOWN
    ]


def run(options: Options) -> list[Table]:
    rows = headlines()
    with canvas(9, 0.34 * len(rows) + 0.9) as (figure, axes):
        beside = axes.get_yaxis_transform()
        for y, row in enumerate(rows):
            axes.barh(y, row.mean - 1, 0.5, 1, color="#b9d5ea")
            axes.plot([row.worst, row.best], [y, y], "-|", color="#1f5f94", linewidth=1)
            place = {"transform": beside, "va": "center"}
            axes.text(-0.02, y, f"{row.job} against {row.rival}", ha="right", **place)
            axes.text(1.02, y, times(row.mean), weight="bold", **place)
        axes.axvline(1, color=INK, linewidth=0.8)
        axes.set(xscale="log", yticks=[], ylim=(len(rows) - 0.5, -0.5))
        axes.set_xlabel("Times as fast. A bar is the geometric mean, and a line the range.")
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.xaxis.set_major_formatter("{x:g}x")
        axes.xaxis.set_minor_formatter("")
        axes.grid(axis="x", color=MUTED, linewidth=0.3)
        axes.set_axisbelow(True)
        axes.spines[["top", "right", "left"]].set_visible(False)
        # A test compares this description with the tables.
        figure.savefig(PICTURE, dpi=130, metadata={"Description": repr(rows), "Software": None})
    return []
