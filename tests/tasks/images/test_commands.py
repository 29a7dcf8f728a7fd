import json
from pathlib import Path

import pytest
from PIL import Image

from steinhaus.cli import main


@pytest.fixture
def steinhaus(tmp_path, monkeypatch, capsys, photo):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(photo).save("photo.png")

    def run(line):
        with pytest.raises(SystemExit) as stop:
            main(line.split())
        return stop.value.code, *capsys.readouterr()

    return run


def test_quantize_prints_the_palette_of_its_file(steinhaus):
    status, printed, _ = steinhaus("quantize photo.png -k 4")
    summary = json.loads(steinhaus("quantize photo.png -k 4 --json --out again.png")[1])
    with Image.open("photo-4-colors.png") as image:
        stored = bytes(image.getpalette()).hex()
    assert status == 0 and Path("again.png").read_bytes() == Path("photo-4-colors.png").read_bytes()
    assert "".join(entry["hex"][1:] for entry in summary["palette"]) == stored
    assert all(f"{row['hex']}  {row['share']:6.2%}" in printed for row in summary["palette"])
    assert f"CIEDE2000 {summary['mean_delta_e']:.2f}" in printed


def test_segment_writes_its_files_and_replaces_them(steinhaus):
    assert "5 clusters" in steinhaus("segment photo.png")[1]
    summary = json.loads(steinhaus("segment photo.png --superpixels 50 --foreground --json")[1])
    assert (summary["k"], summary["method"]) == (50, "superpixels")
    assert 0 < summary["foreground_share"] < 1
    names = sorted(path.stem for path in Path("photo-segments").glob("*.png"))
    assert names == ["foreground", "labels", "overlay"]


@pytest.mark.parametrize(
    "line",
    [
        "quantize photo.png --out photo.png",
        "quantize missing.png",
        "quantize labels.png",
        "quantize photo.png -k 0",
        "segment labels.png",
        "segment photo.png --out .",
        "segment photo.png --out photo.png",
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(steinhaus, line):
    Path("labels.png").write_text("not ours, and no image")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    status, printed, message = steinhaus(line)
    assert (status, printed, message.count("\n")) == (2, "", 1)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
