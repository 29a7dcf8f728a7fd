"""Topics, kinds of log line and outcomes against the known truth. All need the public data."""

import os
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score, roc_auc_score

import steinhaus as sh
from benchmarks.harness import Options, Table, duration, race, times


def read_bbc(data: Path) -> tuple[list[str], list[str]]:
    with tarfile.open(data / "text" / "bbc.tar.gz") as archive:
        files = {
            member.name: archive.extractfile(member).read().decode(errors="replace")
            for member in archive
            if member.isfile()
        }
    return [files[name] for name in sorted(files)], [name.split("/")[-2] for name in sorted(files)]


def read_reuters(data: Path) -> tuple[list[str], list[str]]:
    frame = pd.read_csv(data / "text" / "reuters_r8_test.tsv", sep="\t")
    return frame["Example"].tolist(), frame["Class"].tolist()


def read_german(data: Path) -> tuple[list[str], list[str]]:
    frame = pd.read_csv(data / "text" / "10kgnad_test.csv", sep=";", quotechar="'", header=None)
    return frame[1].tolist(), frame[0].tolist()


def spread(scores: list[float]) -> str:
    return f"{min(scores):.3f} to {max(scores):.3f}"


def by_scikit_learn(texts: list[str], k: int, seed: int, n_init: int = 1) -> np.ndarray:
    vectorizer = TfidfVectorizer(stop_words="english", sublinear_tf=True, min_df=2)
    return KMeans(k, n_init=n_init, random_state=seed).fit(vectorizer.fit_transform(texts)).labels_


def topics(data: Path, options: Options) -> Table:
    """From strings to labels. The rival gets the same weighting, but has no German stop words."""
    header = ["Texts", "k", "Seeds", "NMI", "Time", "k by `auto`", "scikit-learn: NMI"]
    relative = "Its time over ours"
    table = Table("topics", [*header, relative, "With ten starts, three seeds: NMI", relative])
    for name, read, n_seeds in [
        ("bbc", read_bbc, 10),
        ("reuters", read_reuters, 3),
        ("german", read_german, 3),
    ]:
        if not options.wants(name):
            continue
        texts, truth = read(data)
        k = len(set(truth))
        contenders = {
            "steinhaus": lambda seed, t=texts, k=k: sh.cluster_texts(t, k, seed=seed).labels,
            "scikit-learn": lambda seed, t=texts, k=k: by_scikit_learn(t, k, seed),
            "ten starts": lambda seed, t=texts, k=k: by_scikit_learn(t, k, seed, 10),
        }
        timings, cells = race(contenders, options), []
        for contender in timings.keys() - {"ten starts"}:  # which is too slow for further seeds
            results = timings[contender].results
            results += map(contenders[contender], range(len(results), n_seeds))
        for contender in contenders:
            if (timing := timings.get(contender)) is None:
                cells += ["", ""]
                continue
            scores = [normalized_mutual_info_score(truth, labels) for labels in timing.results]
            ratio = times(timing.seconds / timings["steinhaus"].seconds)
            cells += [spread(scores), duration(timing.seconds) if not cells else ratio]
        table.add(name, k, n_seeds, *cells[:2], sh.cluster_texts(texts).k, *cells[2:])
    return table


def logs(data: Path, options: Options) -> Table:
    table = Table("logs", ["Log", "Kinds", "ARI given that k", "k by `auto`", "Its ARI"])
    for name in filter(options.wants, ["BGL", "HDFS"]):
        frame = pd.read_csv(data / "logs" / f"{name}_2k.log_structured.csv")
        lines, truth = frame["Content"], frame["EventId"]
        given = [sh.cluster_texts(lines, truth.nunique(), logs=True, seed=at) for at in range(3)]
        auto = sh.cluster_texts(lines, logs=True)
        *scores, last = (adjusted_rand_score(truth, result.labels) for result in (*given, auto))
        table.add(name, truth.nunique(), spread(scores), auto.k, f"{last:.3f}")
    return table


def outcomes(data: Path, options: Options) -> Table:
    table = Table("outcomes", ["Vehicle claims, three random halves", "k", "Held-out ROC AUC"])
    frame = pd.read_csv(data / "tables" / "vehicle_claims_fraud.csv.gz")
    for k, option in [("auto", "focus"), (12, "focus"), (12, "encode")] * options.wants("claims"):
        scores, ks = [], set()
        for seed in range(3):
            past = frame.sample(frac=0.5, random_state=seed)
            new = frame.drop(past.index)
            result = sh.cluster_table(past, k, target="FraudFound_P", **{option: True})
            expected = sh.predict_table(result, new).expected["FraudFound_P"]
            scores.append(roc_auc_score(new["FraudFound_P"], expected))
            ks.add(result.k)
        command = f"`--target FraudFound_P --{option} -k {k}`"
        table.add(command, ", ".join(map(str, sorted(ks))), spread(scores))
    return table


def run(options: Options) -> list[Table]:
    if not (folder := os.environ.get("STEINHAUS_DATA")):
        print("The suite texts needs STEINHAUS_DATA.")
        return []
    return [part(Path(folder), options) for part in (topics, logs, outcomes)]
