"""Every form of vectors gives the result of the plain array."""

import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import steinhaus
from steinhaus import KMeans, metrics
from steinhaus.base.errors import InputError
from steinhaus.core.vectors import as_numpy
from steinhaus.io.shards import open_vectors

X = np.random.default_rng(0).integers(-40, 40, (60, 3)).astype(np.float32) / 4
COLUMNS = dict(zip("abc", X.T.copy(), strict=True))


def tensor(**options):
    return pytest.importorskip("torch").tensor(X, **options)


def fixed(values=X):
    return pa.FixedSizeListArray.from_arrays(pa.array(values.ravel()), values.shape[1])


FORMS = {
    "tensor": tensor,
    "tensor with a gradient": lambda: tensor(requires_grad=True),
    "bfloat16": lambda: tensor().bfloat16(),
    "list of tensors": lambda: list(tensor(requires_grad=True)),
    "Polars frame": lambda: pl.DataFrame(COLUMNS),
    "Polars arrays": lambda: pl.Series(X),
    "Polars lists": lambda: pl.Series(X).arr.to_list(),
    "Polars with IDs": lambda: pl.DataFrame({"id": range(60), "vector": X}),
    "Arrow table": lambda: pa.table(COLUMNS),
    "Arrow batch": lambda: pa.record_batch(COLUMNS),
    "Arrow fixed lists": fixed,
    "Arrow slice": lambda: fixed(np.vstack([X + 1, X]))[60:],
    "Arrow chunks": lambda: pa.chunked_array([fixed(X[:7]), fixed(X[7:])]),
    "Arrow lists": lambda: pa.table({"vector": list(X)}),
    "Arrow tensors": lambda: pa.FixedShapeTensorArray.from_numpy_ndarray(X),
    "pandas column": lambda: pd.Series(list(X), index=range(5, 65)),
    "pandas frame of arrays": lambda: pd.DataFrame({"vector": list(X)}),
    "pandas Arrow lists": lambda: fixed().to_pandas(types_mapper=pd.ArrowDtype),
    "pandas Arrow frame": lambda: pa.table(COLUMNS).to_pandas(types_mapper=pd.ArrowDtype),
    "array of arrays": lambda: pd.Series(list(X)).to_numpy(),
}


def fit(rows):
    return KMeans(3, effort="quick", random_state=0).fit(rows)


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_result_of_the_array(form):
    rows, expected = FORMS[form](), fit(X)
    np.testing.assert_array_equal(as_numpy(rows), X, strict=True)
    model = fit(rows)
    np.testing.assert_array_equal(model.cluster_centers_, expected.cluster_centers_, strict=True)
    np.testing.assert_array_equal(model.predict(rows), expected.labels_)
    score = metrics.calinski_harabasz_score
    assert score(rows, model.labels_) == score(X, model.labels_)


def test_rows_that_lie_in_order_are_not_copied():
    for rows in fixed(), pa.table({"vector": fixed()}), pl.from_arrow(fixed()):
        assert np.shares_memory(as_numpy(rows), X)
    rows = tensor(requires_grad=True)
    assert as_numpy(rows).ctypes.data == rows.data_ptr()


@pytest.mark.parametrize("table", [pl.DataFrame, pa.table])
def test_the_names_of_columns_are_kept_and_compared(table):
    model = fit(table(COLUMNS))
    assert list(model.feature_names_in_) == ["a", "b", "c"]
    with pytest.raises(ValueError, match="feature names"):
        model.predict(table(dict(reversed(COLUMNS.items()))))


@pytest.mark.parametrize("table", [pl.DataFrame, pa.table, pd.DataFrame])
@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"v": [[1.0, 2.0], [3.0], [4.0, 5.0]]}, "row 1 has 1 values, but the first has 2"),
        ({"v": [None, [1.0, 2.0], [4.0, 5.0]]}, "row 0 is missing"),
        ({"v": [[1.0, 2.0], [3.0, 3.0], [4.0, None]]}, "NaN in row 2, column 1"),
        ({"v": [["1"], ["2"], ["3"]]}, "not (lists of )?numbers"),
        ({"v": [[1.0]] * 3, "w": [[1.0]] * 3}, "Both 'v' and 'w'"),
        ({"a": [1, 2, 3], "b": [1, None, 3]}, "NaN in row 1, column 'b'"),
        ({"a": [1, 2, 3], "b": ["x", "y", "z"]}, "Column 'b' holds"),
    ],
)
def test_bad_tables_are_refused(table, columns, message):
    with pytest.raises(InputError, match=message):
        fit(table(columns))


def test_converting_imports_no_library():
    code = (
        "import sys; from steinhaus.core.vectors import as_numpy; as_numpy([[1.0]]);"
        "import steinhaus.io.shards;"
        "print({'sklearn', 'pandas', 'torch', 'polars', 'pyarrow'} & sys.modules.keys())"
    )
    folder = steinhaus.__path__[0] + "/.."
    assert subprocess.check_output([sys.executable, "-c", code], cwd=folder).strip() == b"set()"


def write_fbin(path, rows):
    path.write_bytes(np.array(rows.shape, "<u4").tobytes() + rows.astype("<f4").tobytes())
    return path


def test_shards_and_fbin_give_the_result_of_one_file(tmp_path):
    (folder := tmp_path / "shards").mkdir()
    paths = [folder / f"part{number}.npy" for number in (2, 9, 10)]
    for path, rows in zip(paths, [X[:7].astype(np.float16), X[:0], X[7:]], strict=True):
        np.save(path, rows)
    np.save(tmp_path / "all.npy", X)
    expected = fit(tmp_path / "all.npy")
    for source in folder, paths, list(map(str, paths)), write_fbin(tmp_path / "all.fbin", X):
        np.testing.assert_array_equal(open_vectors(source), X, strict=True)
        np.testing.assert_array_equal(fit(source).cluster_centers_, expected.cluster_centers_)
        np.testing.assert_array_equal(expected.predict(source), expected.labels_)


def test_files_that_do_not_fit_are_refused(tmp_path):
    np.save(tmp_path / "a.npy", X)
    for other, message in (X[:, :2], "b.npy' has vectors of length 2"), (X[0], r"shape \(3,\)"):
        np.save(tmp_path / "b.npy", other)
        with pytest.raises(InputError, match=message):
            fit(tmp_path)
    path = write_fbin(tmp_path / "cut.fbin", X)
    path.write_bytes(path.read_bytes()[:-4])
    with pytest.raises(InputError, match="declares 60 vectors of length 3"):
        fit(path)
