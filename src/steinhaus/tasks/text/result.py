"""The clusters of some texts, and their report."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from steinhaus.base.public import public
from steinhaus.io.display import Reported
from steinhaus.tables.fit.labelled import LabelledTable
from steinhaus.tasks.text.choose_k import ChosenK
from steinhaus.tasks.text.model import TextModel
from steinhaus.tasks.text.privacy import shareable
from steinhaus.tasks.text.reader import Documents, Embeddings, TextSource
from steinhaus.tasks.text.topics import Topic


@public
@dataclass(frozen=True, repr=False, eq=False)
class TextClusters(LabelledTable, Reported):
    """The clusters of some texts. A notebook displays it as the report.

    Attributes
    ----------
    k : int
    labels : ndarray of shape (texts,)
        Each text's cluster; -1 for one with no usable term.
    distances : ndarray of shape (texts,)
        One minus the cosine of each text with its centre; NaN for one with no usable term.
    names, sizes : list
        By cluster.
    topics : list of Topic
        Each cluster with its distinctive terms and typical texts.
    clusters : DataFrame
        The same in short, as in clusters.csv.
    outcomes : list of Outcome
        The rate or mean of each target by cluster, with intervals and a ranking.
    inertia : float
        The sum of the distances.
    notes : list of str
        What was decided.
    model : TextModel
        Labels other texts. `steinhaus.save` writes it.
    """

    topics: list[Topic]
    inertia: float
    model: TextModel
    documents: Documents
    is_log: bool
    count: ChosenK | None  # None if k was given

    @property
    def clusters(self) -> pd.DataFrame:
        records = [
            (t.name, t.size, " ".join(term.text for term in t.terms), round(t.cohesion, 4))
            for t in self.topics
        ]
        columns = ["name", "rows", "terms", "cohesion"]
        return pd.DataFrame(records, pd.RangeIndex(self.k, name="cluster"), columns)

    def summary(self) -> dict[str, object]:
        terms = [[term.text for term in topic.terms] for topic in self.topics]
        typical = [self.table.row_numbers[topic.typical_rows].tolist() for topic in self.topics]
        return super().summary() | {"terms": terms, "typical": typical, "inertia": self.inertia}

    def predict(self, texts: TextSource, embeddings: Embeddings = None) -> np.ndarray:
        """Return the cluster of each new text."""
        return self.model.predict(texts, embeddings)

    def report(self, is_page: bool = True) -> str:
        from steinhaus.tables.report.page import picture, render
        from steinhaus.tasks.text.plot import CAPTION, TITLE, gain_bars

        reasons = []
        if gains := self.count.gains if self.count else None:
            reasons = [picture(TITLE, CAPTION, gain_bars(gains, self.k))]
        source = self.table.path.absolute().name if self.table.path else "the texts"
        values = {"source": source, "origin": self._origin, "excerpt": _excerpt}
        return render("text/report.html", is_page, result=self, reasons=reasons, **values)

    def _origin(self, row: int) -> str:
        if self.documents.files:
            return shareable([self.table["file"].cells[row].as_py()])[0]
        return f"{'Row' if self.documents.column else 'Line'} {self.table.row_numbers[row]}"


def _excerpt(text: str, width: int = 200) -> str:
    """
    >>> _excerpt("Title\\n\\nA long  story", 18)
    'Title · A long …'
    """
    lines = (" ".join(line.split()) for line in text.lstrip()[: 5 * width].splitlines())
    text = " · ".join(filter(None, lines))
    return text if len(text) <= width else f"{text[:width].rpartition(' ')[0] or text[:width]} …"
