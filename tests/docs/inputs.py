"""Made-up files under the names that the examples in the docs use."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from safetensors.numpy import save_file
from sklearn.datasets import load_sample_image, make_blobs

from examples import make_recipe_data
from tests.docs.pages import ROOT

#: The file that stands for what a program pipes into a command.
PIPED = {"zcat events.tsv.gz": "events.tsv", "journalctl -o cat": "today.log"}


def write_tables(folder):
    make_recipe_data.write_all(folder)
    shutil.copytree(ROOT / "examples", folder / "examples")
    wine, claims = pd.read_csv(ROOT / "examples/wine.csv"), pd.read_csv(folder / "claims.csv")
    wine[::5].to_excel(folder / "next-month.xlsx", index=False)
    claims[:600].to_csv(folder / "claims.csv", index=False)
    customers = claims[:150].set_axis(["Fault", "Plan", "Age", "Churn"], axis=1)
    customers.to_excel(folder / "customers.xlsx", index=False)
    with closing(sqlite3.connect(folder / "crm.db")) as database:
        customers.to_sql("customers", database, index=False)
    for name, source in {
        "access.csv": "traffic.csv",
        "today.csv": "traffic.csv",
        "tomorrow.csv": "traffic.csv",
        "quiet-week.csv": "quiet.csv",
        "next-month.csv": "offences.csv",
    }.items():
        shutil.copy(folder / source, folder / name)
    events = pd.read_csv(folder / "readings.csv")[:300]
    events.to_csv(folder / "events.tsv", sep="\t", index=False)
    events.to_csv(folder / "events.csv.gz", index=False)
    (folder / "parts").mkdir()
    for name in "next-year", "parts/0", "parts/1":
        events.to_parquet(folder / f"{name}.parquet")


def write_texts(folder):
    bodies = pd.read_csv(folder / "articles.csv")["body"]
    bodies.rename("description").to_excel(folder / "tickets.xlsx", index=False)
    (folder / "articles").mkdir()
    for number, body in enumerate(bodies):
        (folder / "articles" / f"{number}.txt").write_text(body)
    (folder / "today.log").write_text("\n".join(pd.read_csv(folder / "alerts.csv")["message"]))


def write_images(folder):
    (folder / "photos").mkdir()
    for name in "flower.jpg", "china.jpg":
        photo = Image.fromarray(load_sample_image(name)).reduce(4)
        photo.save(folder / "photos" / name)
    for name in "photo.jpg", "coffee.png", "other.jpg":
        photo.save(folder / name)
    photo.crop((0, 0, 100, 100)).save(folder / "crop.jpg")


def write_arrays(folder):
    rng = np.random.default_rng(0)
    for name, shape in {"embeddings.npy": (600, 96), "vectors.npy": (3000, 8)}.items():
        np.save(folder / name, make_blobs(*shape, centers=20, random_state=0)[0].astype("f4"))
    save_file({"weight": rng.standard_normal((64, 200), np.float32)}, folder / "model.safetensors")
    (folder / "labels").mkdir()
    np.savetxt(folder / "labels/1.txt", rng.beta(1.5, 4, (200, 4)), "0 %f %f %f %f")


def write_all(folder: Path):
    for write in write_tables, write_texts, write_images, write_arrays:
        write(folder)
