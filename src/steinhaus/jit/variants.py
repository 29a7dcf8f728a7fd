"""The list of all variants that steinhaus uses, which is what gets compiled ahead of time.

`variants.toml` has a table for each kernel, with the types that all its variants share and those
that tell them apart. The tests fail if they use a variant that is not listed, and
`pytest --add-variants` adds it. Delete by hand a variant that is no longer used.
"""

import contextlib
import json
import textwrap
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from steinhaus.jit.dispatch import Kernel
from steinhaus.jit.signatures import Variant, find, parse, spell, types_of

LIST = Path(__file__).with_name("variants.toml")
_HEADING = "# Written by `pytest --add-variants`; see variants.py.\n"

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


def merged(old: Listing, new: Listing) -> Listing:
    """Return the variants of both, fitted to the kernels as they are declared now.

    An old variant takes a new argument's type from the new variant that is most like it. Kernels,
    arguments and fields that no longer exist are dropped.
    """
    listing: dict[str, dict[str, Variant]] = {}
    for name in {*old, *new}:
        for variant in (*new.get(name, ()), *old.get(name, ())):
            likeness = {
                spell(each): len(each.items() & variant.items()) for each in new.get(name, ())
            }
            nearest = parse(max(likeness, key=likeness.__getitem__, default=""))
            with contextlib.suppress(ImportError, AttributeError, KeyError):
                fitted = types_of(find_kernel(name).function, {**nearest, **variant})[1]
                listing.setdefault(name, {})[spell(fitted)] = fitted
    return {name: list(variants.values()) for name, variants in listing.items()}
