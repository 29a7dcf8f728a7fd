"""Commands that write a folder give their rows as a workbook if `out` ends in .xlsx."""

import pandas as pd

import steinhaus as sh
from tests.customers import customers


def test_outliers(tmp_path):
    result = sh.find_outliers(customers(), out=tmp_path / "a.xlsx")
    assert list(pd.read_excel(tmp_path / "a.xlsx", engine="openpyxl")) == list(result.cells())


def test_texts_and_their_result_as_input(tmp_path):
    rows = pd.DataFrame({"said": ["red car", "red van", "hot tea", "hot pie"] * 3})
    result = sh.edit_model(
        sh.cluster_texts(rows, 2, out=tmp_path / "a.xlsx"), rename="0=" + "x" * 40
    )
    assert (
        pd.read_excel(tmp_path / "a.xlsx", engine="openpyxl").cluster.tolist()
        == result.predict(rows).tolist()
    )
    sh.predict_texts(result, rows, out=tmp_path / "b.csv")
    assert "Took the texts from said" in " ".join(sh.cluster_texts(tmp_path / "b.csv", 2).notes)
