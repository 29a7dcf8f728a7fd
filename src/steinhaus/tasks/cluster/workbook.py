"""clusters.xlsx: the labelled rows, the segments' profiles, the decision tree and who moved."""

from pathlib import Path

import numpy as np

from steinhaus.tables.explain.profiles import Profile, without_repeats
from steinhaus.tables.explain.tree import DecisionTree
from steinhaus.tables.report.sheets import SHARE, SheetColumn, overview, rows_tab, tab_of
from steinhaus.tables.workbook import Tab, write_workbook
from steinhaus.tasks.cluster.clustering import TableClusters

_MAX_FIGURES = 2_000


def write_excel(result: TableClusters, path: Path) -> None:
    tabs = [rows_tab(result), _profiles(result)]
    if tree := result.explanation.tree:
        tabs.append(_tree(tree, [*result.names, "noise"]))
    if result.tracking and result.tracking.movements:
        tabs.append(Tab("Movements", result.tracking.movements.cells()))
    write_workbook(path, tabs)


def _profiles(result: TableClusters) -> Tab:
    """Return a row for each segment, and one for all rows."""
    segments = {segment.number: segment for segment in result.segments}
    explained = [segments.get(number) for number in [*result.numbers, -1]]
    rules = [s and s.rule and " and ".join(s.rule.texts) for s in explained]
    described = {id(p): p for s in result.segments for p in s.categories if p.position is None}
    profiles = [*without_repeats(result.profiles), *described.values()][:_MAX_FIGURES]
    columns = [
        *overview(result, result.value),
        *(_figures(profile, [*result.numbers, -1]) for profile in profiles),
        SheetColumn("stability", [each and each.stability for each in explained], "0.00"),
        SheetColumn("rule of thumb", rules),
    ]
    return tab_of("Profiles", columns)


def _figures(profile: Profile, places: list[int]) -> SheetColumn:
    values = profile.values[places]
    if profile.statistic == "share":
        return SheetColumn(profile.label, values, SHARE)
    if profile.statistic == "date":
        return SheetColumn(f"{profile.label} (median)", np.floor(values).astype("M8[D]"))
    decimals = len(profile.texts[-1].partition(".")[2])
    code = "General" if "e" in profile.texts[-1] else f"#,##0.{'0' * decimals}".rstrip(".")
    return SheetColumn(f"{profile.label} ({profile.statistic})", values, code)


def _tree(tree: DecisionTree, names: list[str]) -> Tab:
    """Return a row for each leaf, and one for the whole tree."""
    paths, leaves = zip(*tree.leaves, strict=True)
    rows, hits = np.array([(leaf.rows, leaf.hits) for leaf in leaves]).T
    rows, hits = np.append(rows, rows.sum()), np.append(hits, hits.sum())
    conditions = [
        SheetColumn(f"condition {at + 1}", ["".join(path[at : at + 1]) for path in paths] + [""])
        for at in range(max(map(len, paths)))
    ]
    columns = [
        SheetColumn("cluster", [*(leaf.cluster for leaf in leaves), None]),
        SheetColumn("segment", [*(names[leaf.cluster] for leaf in leaves), "all rows"]),
        *conditions,
        SheetColumn("rows", rows, "#,##0"),
        SheetColumn("in that segment", hits, "#,##0"),
        SheetColumn("agreement", hits / np.where(rows > 0, rows, np.nan), SHARE),
    ]
    return tab_of("Tree", columns)
