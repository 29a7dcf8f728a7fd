"""The page on who moved, joined and left since a previous result."""

from dataclasses import dataclass

from steinhaus.io.display import Reported
from steinhaus.tables.explain.rollups import noun_of
from steinhaus.tables.fit.labelled import LabelledTable


@dataclass(frozen=True)
class TrackingPage(Reported):
    result: LabelledTable

    def report(self, is_page: bool = True) -> str:
        from steinhaus.tables.report.page import render, source_name

        source, noun = source_name(self.result.table), noun_of(self.result.table)
        return render("predict/report.html", is_page, result=self.result, source=source, noun=noun)
