"""A checkpoint in several files, with the index that Hugging Face's libraries write."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from steinhaus.base.errors import InputError, quoted, reading_as
from steinhaus.tasks.palettize.tensor_file import LONGEST_HEADER, TensorFile


def is_sharded(path: Path) -> bool:
    return path.suffix.lower() == ".json" or os.path.isdir(path)  # noqa: PTH112  (long names)


class ShardedModel(NamedTuple):
    """The shards and their index, which a folder with one file lacks."""

    shards: list[Path]
    index_file: Path | None
    content: dict[str, Any]

    @property
    def paths(self) -> list[Path]:
        return [*self.shards, self.index_file] if self.index_file else self.shards

    def check(self, files: Mapping[str, TensorFile]) -> None:
        for name, shard in self.content.get("weight_map", {}).items():
            if name not in files[shard].entries:
                raise InputError(
                    f"{quoted(shard)} lacks {quoted(name)}, which the index puts there; "
                    "fetch the checkpoint again"
                )

    def write_index(self, folder: Path, written: Mapping[str, TensorFile]) -> None:
        if self.index_file is None:
            return
        places = {name: shard for shard, file in written.items() for name in file.entries}
        size = sum(entry.n_bytes for file in written.values() for entry in file.entries.values())
        metadata = self.content["metadata"] | {"total_size": size}
        content = self.content | {"metadata": metadata, "weight_map": dict(sorted(places.items()))}
        (folder / self.index_file.name).write_text(json.dumps(content, indent=2) + "\n", "utf-8")


def find_checkpoint(path: Path) -> ShardedModel:
    """Read an index, or find the one checkpoint of a folder."""
    if path.is_dir():
        visible = sorted(file for file in path.iterdir() if not file.name.startswith("."))
        indexes = [file for file in visible if file.name.endswith("index.json")]
        safe = [file for file in indexes if ".safetensors" in file.name]
        found = safe or [file for file in visible if file.suffix == ".safetensors"]
        found = found if len(found) == 1 else safe or indexes or found
        if not found:
            raise InputError(f"{str(path)!r} holds no index.json and no .safetensors file")
        if len(found) > 1:
            raise InputError(
                f"{str(path)!r} holds both {quoted(found[0].name)} and {quoted(found[1].name)}; "
                "give the file or the index to use"
            )
        if (path := found[0]).suffix != ".json":
            return ShardedModel([path], None, {})
    if not path.is_file():
        raise InputError(f"there is no {str(path)!r}; check the path")
    with reading_as("as a checkpoint's index"):
        if path.stat().st_size > LONGEST_HEADER:
            raise ValueError(f"it has over {LONGEST_HEADER:,} bytes")
        content = json.loads(path.read_bytes())
        if not content.get("weight_map"):
            raise ValueError("it has no weight_map")
        content["metadata"] = dict(content.get("metadata") or {})
        names = sorted(set(content["weight_map"].values()))
        for name in names:
            # The name is also that of an output, so it must not lead out of the folder.
            if name != Path(name).name or name.startswith(".") or name in ("", path.name):
                raise ValueError(f"{quoted(name)} is not a shard beside it")
    return ShardedModel([path.parent / name for name in names], path, content)
