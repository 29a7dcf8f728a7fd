"""The list of variants, which `tests.variant_log` keeps complete."""

import ast
import re
from pathlib import Path
from typing import get_args

import steinhaus
from steinhaus.core.layouts import Centers, Csr, SparseCenters
from steinhaus.jit import variants
from steinhaus.jit.signatures import full_name, parse, spell
from tests.variant_log import unlisted

PACKAGE = Path(steinhaus.__file__).parent
ASSIGN = "steinhaus.core.scoring.nearest.assign_all"
ENCODE = "steinhaus.core.scoring.encode.encode_rows"
ROWS = re.compile(r"(^|\.)(rows|rows\.data|points|(rows|centers|pool|pair)\.values|numbers)$")
# Their callers convert the rows.
ONE_FLOAT_TYPE = {"diffuse_rows", "gower_distances", "rough_distances"}
# Their callers make the centres with screen=False.
NEVER_SCREENED = {"fit_each_k", "fit_problems", "list_choices", "run_sweeps"}
ADVICE = "run the tests of this kernel with --add-variants"


def spelled(listing):
    return {name: {frozenset(each.items()) for each in found} for name, found in listing.items()}


def declared_kernels():
    for path in PACKAGE.rglob("*.py"):
        if "@kernel\n" in (source := path.read_text(encoding="utf-8")):
            module = ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)
            for node in ast.parse(source).body:
                if "kernel" in map(ast.unparse, getattr(node, "decorator_list", ())):
                    yield f"{module}.{node.name}"


def test_every_kernel_is_listed():
    assert set(declared_kernels()) == set(variants.read()), ADVICE


def test_every_variant_fits_the_parameters_of_its_kernel():
    listing = variants.read()
    assert spelled(variants.merged(listing, {})) == spelled(listing), ADVICE


def test_kernels_that_take_rows_have_both_float_types_in_every_form():
    """Paths for large inputs are easily tested with only one of them."""
    types = {}
    for name, found in variants.read().items():
        for variant in found:
            rows = [kind for path, kind in variant.items() if ROWS.search(path) and "float" in kind]
            if "rows.words" in variant:  # encoded rows have no float type of their own
                continue
            form = re.sub(r"float\d+", "float", spell(variant))
            types.setdefault((name, form), set()).add(tuple(rows))
    lacking = {
        name.rpartition(".")[2]
        for (name, _), found in types.items()
        if len(found) == 1 and () not in found
    }
    assert lacking == ONE_FLOAT_TYPE


def test_kernels_that_take_centres_have_them_as_floats_and_as_the_screens_integers():
    words = {}
    for name, found in variants.read().items():
        for variant in found:
            for path in (path for path, kind in variant.items() if kind == full_name(Centers)):
                words.setdefault(name.rpartition(".")[2], set()).add(variant[f"{path}.words"])
    assert {name for name, found in words.items() if "int32[2]" not in found} == NEVER_SCREENED


def test_kernels_that_take_dense_or_sparse_rows_have_both():
    for name, found in variants.read().items():
        for path, annotation in variants.find_kernel(name).function.__annotations__.items():
            for sparse in {Csr, SparseCenters} & set(get_args(annotation)):
                assert len({each[path] == full_name(sparse) for each in found}) == 2, name


def test_the_list_is_read_as_it_was_written(tmp_path):
    variants.write(variants.read(), tmp_path / "list.toml")
    assert spelled(variants.read(tmp_path / "list.toml")) == spelled(variants.read())


def test_old_variants_follow_a_kernel_whose_parameters_changed():
    current = variants.read()[ENCODE]
    assert len(current) > 1
    old = [{**each, "gone": "int8[1]"} for each in current]
    for each in old:
        del each["chosen"]
    listing = variants.merged({ENCODE: old, f"{ENCODE}_of_old": old}, {ENCODE: current[:1]})
    assert spelled(listing) == spelled({ENCODE: current})


def test_a_form_that_was_met_in_one_float_type_is_listed_in_both():
    current = variants.read()[ASSIGN]
    met = [each for each in current if each.get("rows.data") != "float32[1]"]
    assert len(met) < len(current)
    assert spelled(variants.merged({}, {ASSIGN: met})) == spelled({ASSIGN: current})


def test_a_logged_variant_that_is_not_listed_is_found():
    known = spell(variants.read()[ENCODE][0])
    other = known.replace("[2]", "[3]")
    lines = [f"{ENCODE} {known}", f"{ENCODE} {other}", "tests.own.kernel values=int8[1]"]
    assert unlisted(lines * 2, variants.read()) == {ENCODE: [parse(other)]}
