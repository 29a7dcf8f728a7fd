"""A column's cells as categories."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from steinhaus.io.records import printed
from steinhaus.io.table import Column, folded

MAX_CATEGORIES = 50


def categories_of(column: Column) -> tuple[np.ndarray, list[str]]:
    """Each row's category (-1 for an empty cell), and the categories, the most frequent first.

    Spellings that differ in case, spacing or Unicode form are one category, named by its most
    frequent spelling.
    """
    if column.values is not None and not column.problem:  # 2 and 2.0 are the same code
        encoded = pa.array(column.values, from_pandas=True).dictionary_encode()
    else:
        encoded = column.cells.cast(pa.string()).combine_chunks().dictionary_encode()
    spellings = [printed(value).strip() for value in encoded.dictionary.to_pylist()]
    spelling_of_row = pc.fill_null(encoded.indices, len(spellings)).to_numpy()
    counts = np.bincount(spelling_of_row, minlength=len(spellings)).tolist()

    groups: dict[str, list[int]] = {}
    for spelling in sorted(range(len(spellings)), key=lambda at: -counts[at]):
        groups.setdefault(folded(spellings[spelling]), []).append(spelling)
    groups.pop("", None)
    order = sorted(groups, key=lambda key: (-sum(counts[at] for at in groups[key]), key))
    code_of_spelling = np.full(len(spellings) + 1, -1)
    for code, key in enumerate(order):
        code_of_spelling[groups[key]] = code
    return code_of_spelling[spelling_of_row], [spellings[groups[key][0]] for key in order]
