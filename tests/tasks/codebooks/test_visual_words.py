import json
from pathlib import Path

import pandas as pd
import pytest
from PIL import Image
from sklearn.datasets import load_sample_image

import steinhaus as sh
from tests.commands import refusal, run

pytestmark = pytest.mark.usefixtures("in_scratch_folder")


def test_a_turned_crop_finds_its_original(monkeypatch):
    monkeypatch.setattr("steinhaus.tasks.codebooks.words._PIXELS", 60_000)
    china, flower = (Image.fromarray(load_sample_image(f"{n}.jpg")) for n in ("china", "flower"))
    Path("photos/more").mkdir(parents=True)
    china.crop((0, 0, 320, 427)).save("photos/=temple.png")
    china.crop((320, 0, 640, 427)).save("photos/more/lake.JPG")
    flower.save("photos/flower.png")
    Image.new("RGB", (3, 2)).save("photos/blank.png")
    Path("photos/damaged.png").write_bytes(b"\x89PNG")
    china.crop((40, 60, 300, 360)).resize((180, 208)).rotate(90, expand=True).save("query.jpg")

    status, out, err = run("codebook", "words", "photos", "--query", "query.jpg", "--json")
    summary = json.loads(out)
    assert (status, summary["images"], summary["matches"][0]["image"]) == (0, 4, "=temple.png")
    assert "Skipped 'damaged.png'" in err
    assert "'blank.png' has no detail" in err
    counts = pd.read_csv("photos-words/histograms.csv", index_col="image")
    assert list(counts.index) == ["'=temple.png", "blank.png", "flower.png", "more/lake.JPG"]
    saved = sh.load_visual_words("photos-words")
    assert (saved.histograms.toarray() == counts.to_numpy()).all()
    assert counts.to_numpy().sum() == summary["descriptors"]
    assert saved.query(flower, top=1) == [("flower.png", pytest.approx(1))]
    assert (
        json.loads(run("codebook", "words", "photos-words", "--query", "query.jpg", "--json")[1])[
            "matches"
        ]
        == summary["matches"]
    )

    assert "no detail" in refusal(
        "codebook", "words", "photos-words", "--query", "photos/blank.png"
    )
    assert "only --query" in refusal("codebook", "words", "photos-words")
    assert "damaged" in refusal("codebook", "words", "absent", "--query", "photos/damaged.png")
    assert "check the path" in refusal("codebook", "words", "absent")
    Path("empty").mkdir()
    assert "no images" in refusal("codebook", "words", "empty")
    assert "lower -k" in refusal("codebook", "words", "photos/more", "-k", 9999)


def test_cropped_and_rescaled_kodak_photos_find_their_originals(data_dir):
    photos = sorted(data_dir.glob("images/kodim*.png"))
    for photo in photos:
        Path(photo.name).write_bytes(photo.read_bytes())
    words = sh.visual_words(".")
    for photo in photos:
        crop = Image.open(photo).crop((180, 100, 600, 400)).resize((294, 210))
        assert words.query(crop)[0].image == photo.name
