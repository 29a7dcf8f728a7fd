"""`edit_model`: rename and merge a model's segments, and write its report anew."""

import copy
import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Unpack

import pyarrow as pa

from steinhaus.base.arrays import PathLike
from steinhaus.base.errors import InputError, option
from steinhaus.io.model_file import load, model_path, save
from steinhaus.io.outputs import plan_folder
from steinhaus.tables import options as shared
from steinhaus.tables.fit.labelled import LabelledTable
from steinhaus.tables.fit.methods import METHODS, find_method, parameters_of
from steinhaus.tables.fit.model import TableModel
from steinhaus.tables.fit.segments import Segmented
from steinhaus.tables.privacy.rule import find_privacy
from steinhaus.tables.read.reader import TableSource
from steinhaus.tables.report.presentation import read_presentation, with_workbook
from steinhaus.tables.store.table import Dialect, Table
from steinhaus.tables.write import write_table
from steinhaus.tasks.cluster.clustering import Job, TableClusters, finished, summarize
from steinhaus.tasks.cluster.outputs import output_names, write_outputs
from steinhaus.tasks.cluster.refit import prepare_like, targets_like, with_other_answers
from steinhaus.tasks.edit.editing import merged, renamed
from steinhaus.tasks.edit.requests import Merges, Renames, parse_merges, parse_renames
from steinhaus.tasks.places.clustering import PlaceClusters, describe_places
from steinhaus.tasks.places.description import read_description
from steinhaus.tasks.places.model import PlaceModel
from steinhaus.tasks.places.outputs import OUTPUTS as PLACE_OUTPUTS
from steinhaus.tasks.places.outputs import write_places

SEGMENTS = "segments.csv"


def edit_model(
    model: Segmented | LabelledTable | PathLike,
    table: TableSource | None = None,
    *,
    rename: Renames | None = None,
    merge: Merges | None = None,
    show: str | Sequence[str] | None = None,
    value: str | bool | None = None,
    title: str | None = None,
    excel: bool = False,
    seed: int = 0,
    memory: int | str = "auto",
    out: PathLike | None = None,
    force: bool = False,
    progress: Callable[[str], object] = lambda step: None,
    **options: Unpack[shared.ReadingOptions],
) -> Segmented | TableClusters | PlaceClusters:
    """Rename and merge a model's segments, as `steinhaus edit` does. The given one is not changed.

    Parameters
    ----------
    model : path, model or result
        Of `cluster_table`, `cluster_places` or `cluster_texts`. The path may be the output folder.
    table : path or DataFrame, optional
        Rows to label and to report on with the edited model of a table or of places.
        Nothing is refitted.
    rename : dict or str, optional
        `{0: "Lapsed"}` or "0=Lapsed". A segment goes by its number or by its present name.
    merge : list or str, optional
        `[2, 3]`, "2,3" or `[[2, 3], [4, 5]]`. The new segment is exactly the union of its parts,
        and has the lowest of their numbers. All other segments keep theirs.
    out : path, optional
        The folder for model.npz and segments.csv, and with a table for all that `cluster_table`
        writes.
    show, value, title, excel, seed, memory, force, progress
        As in `cluster_table`, and so are the options for reading the table.

    Returns
    -------
    The edited model, or with a table its `TableClusters` or `PlaceClusters`. All have `names` and
    `predict`.

    Examples
    --------
    >>> import pandas as pd
    >>> from steinhaus import cluster_table
    >>> frame = pd.DataFrame({"spend": [10, 11, 12, 50, 51, 90]})
    >>> model = edit_model(cluster_table(frame, k=3), merge=[0, 1], rename={2: "Big"})
    >>> model.predict(frame).tolist(), model.names[2]
    ([0, 0, 0, 0, 0, 2], 'Big')
    """
    seed = shared.check_options(options, shared.ReadingOptions, seed)
    path = model_path(model) if isinstance(model, str | os.PathLike) else None
    found = load(path) if path else getattr(model, "model", model)
    if not isinstance(found, Segmented):
        raise InputError(
            f"a model of the kind {type(found).__name__} has no named segments; "
            "give one that the command cluster or text wrote"
        )
    groups = parse_merges(found, merge)
    edited = renamed(merged(found, groups), parse_renames(found, rename))
    if table is None:
        if show or value or title or excel:
            raise InputError("the options of the report need a table; give it after the model")
        if not (groups or rename):
            raise InputError(f"nothing to edit; add {option('rename')} or {option('merge')}")
        if outputs := plan_folder(out, "edit", [SEGMENTS, "model.npz"], [path or model], force):
            with outputs.staged() as folder:
                _write_segments(edited, folder / SEGMENTS, Dialect())
                save(edited, folder / "model.npz")
        return edited

    is_plain = isinstance(edited, TableModel) and edited.method not in METHODS
    if not isinstance(edited, TableModel | PlaceModel) or is_plain:
        raise InputError(
            "only the report on a table's clusters or on places can be written anew; leave out "
            "the table, and label it with predict"
        )
    names, sources = edit_outputs(edited, excel, out), [path or model, table]
    outputs = plan_folder(out, "edit", names, sources, force, sheet=shared.part(options))
    progress("Reading")
    budget = shared.memory_budget(memory, out) if isinstance(edited, TableModel) else None
    data = _without_result(shared.read(table, options, edited.missing, budget), edited.columns)
    presentation = read_presentation(data, title, value, excel)
    progress("Labelling")
    result: TableClusters | PlaceClusters
    if isinstance(edited, PlaceModel):
        targets, notes = targets_like(edited, data)
        data.notes.extend(notes)
        description = read_description(data, edited.columns, targets, presentation, show)
        result = describe_places(data, edited, description)
    else:
        joined = [group[0] for group in groups]
        result = _described(edited, with_other_answers(edited, data), joined, show, seed)
        result = replace(result, presentation=presentation)
    if outputs:
        with outputs.staged() as folder:
            if isinstance(result, PlaceClusters):
                write_places(result, folder, excel)
            else:
                write_outputs(result, folder, excel, progress)
            _write_segments(result.model, folder / SEGMENTS, data.dialect)
    return result if isinstance(result, PlaceClusters) else finished(result)


def edit_outputs(model: Segmented, excel: bool, out: PathLike | None) -> tuple[str, ...]:
    """Return the names of the files that are written with a table, with the report last."""
    if isinstance(model, PlaceModel):
        return SEGMENTS, *with_workbook(PLACE_OUTPUTS, excel, out)
    return SEGMENTS, *output_names(excel, False, out)


def _without_result(table: Table, used: list[str]) -> Table:
    """Drop the columns of an earlier result, as the table may be the model's clustered.csv."""
    last = [column.name for run in table.results[-1:] for column in run]
    added = {*last} - {*used} if any(name.startswith("distance") for name in last) else set()
    return replace(table, columns=[c for c in table.columns if c.name not in added])


def _described(
    model: TableModel, table: Table, joined: list[int], show: str | Sequence[str] | None, seed: int
) -> TableClusters:
    """Describe a table's rows by the model's segments, and name those that were just `joined`."""
    targets, notes = targets_like(model, table)
    prepared, found = prepare_like(model, table, {}, targets)
    estimator = copy.copy(model.estimator)
    estimator.labels_ = found.labels
    method = find_method(model.method, None, parameters_of(estimator))
    job = Job(method, seed, model.missing, targets, find_privacy(table, show), model.weights)
    result = summarize(prepared, model, estimator, job, notes)
    names = list(model.names)
    for number in set(joined) - {*model.named}:
        if result.names[number] not in (names[other] for other in model.numbers):
            names[number] = result.names[number]
    tracking = model.compare(result, prepared.rows)
    notes = result.notes + tracking.drift_notes()
    if model.baseline is None:
        notes.append("The model now holds this table's shares and distributions, to detect drift.")
    model = replace(model, names=names, baseline=model.baseline or result.model.baseline)
    reason = f"k={result.k} is what the edited model has."
    return replace(result, model=model, names=names, notes=notes, reason=reason)


def _write_segments(model: Segmented, path: Path, dialect: Dialect) -> None:
    columns = {"cluster": model.numbers, "segment": [model.names[n] for n in model.numbers]}
    write_table(path, {name: pa.chunked_array([each]) for name, each in columns.items()}, dialect)
