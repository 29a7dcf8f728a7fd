"""The list of all variants that steinhaus uses, which is what gets compiled ahead of time.

`variants.toml` has a table for each kernel, with the types that all its variants share and those
that tell them apart. The tests fail if they use a variant that is not listed, and
`pytest --add-variants` adds it. Delete by hand a variant that is no longer used.
"""

import json
import textwrap
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from steinhaus.jit.dispatch import Kernel
from steinhaus.jit.signatures import Variant, find, parse, spell, types_of

LIST = Path(__file__).with_name("variants.toml")
_HEADING = "# Written by `pytest --add-variants`; see variants.py.\n"
_FLOATS = {"float32": "float64", "float64": "float32"}
_INTEGERS = {"int8": "int16", "int16": "int8"}

Listing = Mapping[str, Sequence[Variant]]  # by the kernel's full name


def find_kernel(name: str) -> Kernel:
    if not isinstance(kernel := find(name), Kernel):
        raise AttributeError(f"{name} is not a kernel.")
    return kernel


def read(path: Path = LIST) -> Listing:
    tables = tomllib.loads(path.read_text(encoding="utf-8"))
    return {
        name: [parse(table["shared"]) | parse(own) for own in table.get("variants", [""])]
        for name, table in tables.items()
    }


def write(listing: Listing, path: Path = LIST) -> None:
    path.write_text("\n".join([_HEADING, *_lines(listing)]), encoding="utf-8", newline="\n")


def _lines(listing: Listing) -> Iterator[str]:
    for name, variants in sorted(listing.items()):
        first = variants[0].items()
        shared = dict(item for item in first if all(item in each.items() for each in variants))
        yield f'["{name}"]\nshared = """'
        yield textwrap.fill(spell(shared), 97, break_long_words=False) + '"""'
        if len(variants) > 1:
            own = ({path: each[path] for path in each if path not in shared} for each in variants)
            yield "variants = ["
            yield from sorted(f"    {json.dumps(spell(each))}," for each in own)
            yield "]"
        yield ""


def _fitted(name: str, variant: Variant, new: Sequence[Variant]) -> Variant | None:
    """Return a variant for the kernel as it is declared now, unless it cannot be made to fit."""
    nearest = max(new, key=lambda each: len(each.items() & variant.items()), default={})
    try:
        return types_of(find_kernel(name).function, {**nearest, **variant})[1]
    except (ImportError, AttributeError, KeyError):
        return None


def _with_twins(variants: list[Variant]) -> list[Variant]:
    """Add the variants that the tests may miss, because they depend on the data or the level."""
    # Once one pair shows which arrays follow the rows' float type, each form is listed in both.
    items = {item for variant in variants for item in variant.items()}
    floats = {
        path for path, kind in items if "float" in kind and (path, _twin(kind, _FLOATS)) in items
    }
    floats |= {f"{path}.data" for path in floats}  # sparse rows follow where dense ones do
    # The screen's integers are bytes on some levels, and shorts on the others.
    integers = {path for path, _ in items if path.endswith(("values", "integers"))}
    for paths, twins in (floats, _FLOATS), (integers, _INTEGERS):
        variants = variants + [
            {path: _twin(kind, twins) if path in paths else kind for path, kind in each.items()}
            for each in variants
        ]
    return list({spell(each): each for each in variants}.values())


def _twin(kind: str, twins: Mapping[str, str]) -> str:
    dtype, bracket, axes = kind.partition("[")
    return twins.get(dtype, dtype) + bracket + axes


def merged(old: Listing, new: Listing) -> Listing:
    """Return the variants of both, fitted to the kernels as they are declared now, and their twins.

    An old variant takes a new argument's type from the new variant that is most like it. Kernels,
    arguments and fields that no longer exist are dropped.
    """
    listing = {}
    for name in {*old, *new}:
        given = *new.get(name, ()), *old.get(name, ())
        fitted = [each for variant in given if (each := _fitted(name, variant, new.get(name, ())))]
        if fitted:
            listing[name] = _with_twins(fitted)
    return listing
