"""Writes docs/api.md from the docstrings of the public names: `make docs`."""

import importlib
import inspect
import re
from pathlib import Path

import steinhaus

PAGE = Path(__file__).parents[2] / "docs" / "api.md"
INTRODUCTION = """\
# API reference

`make docs` writes this page from the docstrings. The examples assume `import steinhaus as sh`.
Estimators also have scikit-learn's `get_params`, `set_params` and metadata routing."""
#: Each heading, and the packages whose public names stand under it.
GROUPS = {
    "Estimators": ("kmeans", "methods"),
    "Nearest centres": ("core",),
    "Choosing k": ("selection",),
    "Tasks": ("tasks", "tables"),
    "Model files and errors": ("io", "base"),
    "Metrics": ("metrics",),
    "Plots": ("plot",),
}
#: The members through which the commands work on models and results. They take internal types.
INTERNAL = {
    *("assign", "center_segments", "changed", "check_segments", "compare", "comparison_notes"),
    *("from_estimator", "label", "of", "public_reasons", "read", "to_segments"),
}


def public_objects():
    """Return each public class and function by the name under which users import it."""
    found = {}
    for name in steinhaus.__all__:
        value = getattr(steinhaus, name)
        if inspect.ismodule(value):
            module = importlib.import_module(value.__name__)
            for inner in getattr(module, "__all__", vars(module)):  # `plot` loads lazily
                if not inner.startswith("_") and callable(member := getattr(module, inner)):
                    found[f"{name}.{inner}"] = member
        else:
            found[name] = value
    return found


def public_members(class_):
    """Return a class's public methods and properties, without those of other libraries."""
    members = {}
    for base in reversed(class_.__mro__):
        if base.__module__.partition(".")[0] == "steinhaus":
            members |= {name: value for name, value in vars(base).items() if name[0] != "_"}
    found = {}
    for name in sorted(members.keys() - INTERNAL):
        value = members[name]
        # `available_if` and `cached_property` keep their functions in attributes.
        function = getattr(value, "fn", None) or getattr(value, "func", None) or value
        function = getattr(function, "__func__", function)
        if inspect.isfunction(function) or isinstance(function, property):
            is_method = inspect.isfunction(function) and not hasattr(value, "attrname")
            found[name] = function, is_method
    return found


def packages_of_names():
    stub = Path(steinhaus.__file__).with_suffix(".pyi").read_text(encoding="utf-8")
    return {name: package for package, name in re.findall(r"from \.(\w+)\S* import (\w+)", stub)}


def signature(name, function):
    """Return a call without annotations, since the docstrings give the types."""
    declared = inspect.signature(function)
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in declared.parameters.values()
        if parameter.name not in ("self", "cls")
    ]
    text = str(declared.replace(parameters=parameters, return_annotation=declared.empty))
    return name + re.sub(r"<.*?>(?=[,)])", "...", text)  # such reprs hold memory addresses


def wrapped(call):
    lines = [""]
    for part in re.split(r"(?<=,) ", call):
        if len(lines[-1]) + len(part) > 95:
            lines.append("   ")
        lines[-1] += f" {part}" if lines[-1] else part
    return "```text\n" + "\n".join(lines) + "\n```"


def prose(text):
    """Return paragraphs as Markdown, with their doctests in fenced blocks."""
    return re.sub(r"(?m)^>>> .*(\n.+)*", r"```pycon\n\g<0>\n```", text.strip())


def table(title, text):
    """Return a section's entries, each a line `name : type` above its indented description."""
    rows = [f"| {title} | Type | Description |", "|---|---|---|"]
    for head, description in re.findall(r"(?m)^(\S.*)((?:\n+ .*)*)", text):
        names, _, kind = head.partition(" : ")
        if title in ("Returns", "Yields", "Raises") and not kind:
            names, kind = "", names
        names = ", ".join(f"`{name}`" for name in names.split(", ") if name)
        cells = [" ".join(cell.split()).replace("|", r"\|") for cell in (names, kind, description)]
        rows.append(f"| {' | '.join(cells)} |")
    return "\n".join(rows)


def body(docstring):
    first, *rest = re.split(r"(?m)^(\w[\w ]*)\n-{3,}\n", docstring)
    parts = [prose(first)]
    for title, text in zip(rest[::2], rest[1::2], strict=True):
        if title in ("Parameters", "Attributes", "Returns", "Yields", "Raises"):
            parts.append(table(title, text))
        else:
            parts += [f"**{title}**", prose(text)]
    return parts


def describe(name, value):
    parts = [f"### {name}"]
    is_class = inspect.isclass(value)
    # Users build estimators themselves, and get the other classes from functions.
    if not is_class or hasattr(value, "get_params"):
        parts.append(wrapped(signature(f"sh.{name}", value)))
    parts += body(inspect.getdoc(value) or "")
    for member, (function, is_method) in (public_members(value) if is_class else {}).items():
        first, *rest = body(inspect.getdoc(function) or "")
        head = f"**`{signature(member, function) if is_method else member}`**"
        if first or is_method:  # other properties stand in the table of attributes
            parts += [f"{head}: {first}" if first else head, *rest]
    return parts


def reference():
    objects = public_objects()
    packages = packages_of_names()
    index = ["| Group | Names |", "|---|---|"]
    parts = []
    for group, members in GROUPS.items():
        names = [name for name in objects if packages.get(name, name.split(".")[0]) in members]
        names.sort(key=lambda name: list(packages).index(name) if name in packages else 0)
        links = (f"[`{name}`](#{name.lower().replace('.', '')})" for name in names)
        index.append(f"| {group} | {', '.join(links)} |")
        parts.append(f"## {group}")
        for name in names:
            parts += describe(name, objects[name])
    return "\n\n".join([INTRODUCTION, "\n".join(index), *filter(None, parts)]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
