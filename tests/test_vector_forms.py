"""Every call that takes vectors gives the same result for each form of them."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import steinhaus as sh
from steinhaus.core.distances.gower import as_table

# Small whole numbers, which bfloat16 holds exactly.
X = np.random.default_rng(0).integers(0, 100, (60, 4)).astype(np.float32)


def tensor(dtype="float32", **options):
    torch = pytest.importorskip("torch")
    return torch.tensor(X, dtype=getattr(torch, dtype), **options)


FORMS = {
    "tensor": tensor,
    "bfloat16": lambda: tensor("bfloat16"),
    "requires_grad": lambda: tensor(requires_grad=True),
    "polars": lambda: pytest.importorskip("polars").DataFrame(X),
    "arrow": lambda: pa.FixedSizeListArray.from_arrays(X.ravel(), 4),
    "pandas": lambda: pd.Series(list(X)),
}
CALLS = {
    "CenterIndex": lambda rows: sh.CenterIndex(rows).nearest(rows, 2)[0],
    "kmeans_batch": lambda rows: sh.kmeans_batch([rows, rows], 3, random_state=0).labels,
    "train_codebook": lambda rows: sh.encode_vectors(sh.train_codebook(rows, 4).codebook, X).codes,
    "encode_vectors": lambda rows: sh.encode_vectors(sh.train_codebook(X, 4).codebook, rows).codes,
    "k_means": lambda rows: sh.k_means(rows, 3, random_state=0)[0],
    "kmeans_plusplus": lambda rows: sh.kmeans_plusplus(rows, 3, random_state=0)[0],
    "choose_k": lambda rows: sh.choose_k(rows, range(1, 4)).k,
    "gower": lambda rows: as_table(rows).to_numpy(),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("call", CALLS)
def test_a_form_gives_the_result_of_the_array(call, form):
    np.testing.assert_array_equal(CALLS[call](FORMS[form]()), CALLS[call](X))
