"""Which segments the user means, by number or by name, in what is to be renamed and merged."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import TypeAlias

from steinhaus.base.errors import InputError, option, quoted
from steinhaus.tables.fit.segments import Segmented
from steinhaus.tables.formatting import listed
from steinhaus.tables.store.table import folded

Renames: TypeAlias = Mapping[int, str] | Mapping[str, str] | str | Sequence[str]
Merges: TypeAlias = str | Sequence[int | str | Sequence[int | str]]


def parse_renames(model: Segmented, renames: Renames | None) -> list[tuple[int, str]]:
    """Return each segment's number with its new name. Both names may hold a "="."""
    if isinstance(renames, Mapping):
        pairs = [(_segment(model, key), name) for key, name in renames.items()]
    else:
        texts = [renames] if isinstance(renames, str) else renames or ()
        pairs = [_split_rename(model, str(text)) for text in texts]
    cleaned = [(number, " ".join(str(name).split())) for number, name in pairs]
    for number, name in cleaned:
        if not name:
            raise InputError(f"the new name of segment {number} is empty")
    return cleaned


def parse_merges(model: Segmented, merges: Merges | None) -> list[list[int]]:
    """Return the groups of numbers to merge, in order. Groups that share a segment become one."""
    items = [merges] if isinstance(merges, str) else [] if merges is None else merges
    groups = [set(_segments(model, item)) for item in items]
    if groups and all(len(group) == 1 for group in groups):
        groups = [set().union(*groups)]
    joined: list[set[int]] = []
    for group in groups:
        if len(group) < 2:
            raise InputError(f"{option('merge')} takes two or more segments, such as 2,3")
        touching = [other for other in joined if other & group]
        joined = [other for other in joined if not other & group] + [group.union(*touching)]
    return sorted(map(sorted, joined))


def _split_rename(model: Segmented, text: str) -> tuple[int, str]:
    cuts = [at for at, character in enumerate(text) if character == "="]
    if not cuts:
        raise InputError(f"{option('rename')} takes SEGMENT=NAME, as 0=Lapsed, not {quoted(text)}")
    cut = next((at for at in cuts if _find(model, text[:at]) is not None), cuts[0])
    return _segment(model, text[:cut]), text[cut + 1 :]


def _segments(model: Segmented, item: int | str | Iterable[int | str]) -> list[int]:
    if isinstance(item, Iterable) and not isinstance(item, str):
        return [_segment(model, each) for each in item]
    # Names hold commas too, so the longest run of pieces that is a name counts.
    pieces, found = str(item).split(","), []
    while pieces:
        lengths = range(len(pieces), 0, -1)
        length = next((n for n in lengths if _find(model, ",".join(pieces[:n])) is not None), 1)
        found.append(_segment(model, ",".join(pieces[:length])))
        del pieces[:length]
    return found


def _find(model: Segmented, key: int | str) -> int | None:
    """Return the segment of that number or, failing that, of that name."""
    text = str(int(key) if isinstance(key, Integral) else key).strip()
    for spelled in str, model.names.__getitem__:
        if matches := [number for number in model.numbers if spelled(number) == text]:
            return matches[0] if len(matches) == 1 else None
    matches = [number for number in model.numbers if folded(model.names[number]) == folded(text)]
    return matches[0] if len(matches) == 1 else None


def _segment(model: Segmented, key: int | str) -> int:
    if (number := _find(model, key)) is not None:
        return number
    for old, new in model.merged:
        if str(old) == str(key).strip():
            raise InputError(f"segment {old} was merged into segment {new}; name that one")
    known = listed((f"{number} ({model.names[number]})" for number in model.numbers), 300)
    raise InputError(f"the model has no segment {quoted(str(key).strip())}; it has {known}")
