"""report.html: the topics of documents, or the kinds of log lines."""

from steinhaus.tables.report.page import picture, render
from steinhaus.tasks.text.clustering import TextClustering
from steinhaus.tasks.text.plot import gain_bars

_CARDS, _LISTED = 30, 200


def topics_report(result: TextClustering, is_page: bool = True) -> str:
    reasons, path, count = [], result.table.path, result.count
    if count and count.gains:
        caption = (
            "How much nearer the texts get to their centres with each further cluster. "
            "After a steep drop, more clusters only cut topics apart."
        )
        title, gains = "Gain of each further cluster", count.gains
        reasons.append(picture(title, caption, lambda ax: gain_bars(ax, gains, result.k), (6, 2.8)))
    return render(
        "text/report.html",
        is_page,
        source=path.absolute().name if path else "the texts",
        result=result,
        noun="kind" if result.is_log else "topic",
        unit="line" if result.is_log else "text",
        listed=result.topics[:_LISTED],
        cards=result.topics[:_CARDS],
        reasons=reasons,
        origin=lambda row: _origin(result, row),
        excerpt=_excerpt,
    )


def _origin(result: TextClustering, row: int) -> str:
    if result.documents.files:
        return str(result.table["file"].cells[row].as_py())
    return f"{'Row' if result.documents.column else 'Line'} {result.table.row_numbers[row]}"


def _excerpt(text: str, width: int = 200) -> str:
    """
    >>> _excerpt("Title\\n\\nA long  story", 18)
    'Title · A long …'
    """
    lines = (" ".join(line.split()) for line in text.lstrip()[: 5 * width].splitlines())
    text = " · ".join(filter(None, lines))
    return text if len(text) <= width else f"{text[:width].rpartition(' ')[0] or text[:width]} …"
