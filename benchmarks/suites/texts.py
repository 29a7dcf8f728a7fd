"""Topics, kinds of log line and outcomes against the known truth. All need the public data."""

import os
from pathlib import Path

import pandas as pd
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score, roc_auc_score

import steinhaus as sh
from benchmarks.calls.commands import bbc_articles, topics_by_script
from benchmarks.harness import Options, Table


def read_reuters(data: Path) -> tuple[list[str], list[str]]:
    frame = pd.read_csv(data / "text" / "reuters_r8_test.tsv", sep="\t")
    return frame["Example"].tolist(), frame["Class"].tolist()


def read_german(data: Path) -> tuple[list[str], list[str]]:
    frame = pd.read_csv(data / "text" / "10kgnad_test.csv", sep=";", quotechar="'", header=None)
    return frame[1].tolist(), frame[0].tolist()


def spread(scores: list[float]) -> str:
    return f"{min(scores):.3f} to {max(scores):.3f}"


def topics(data: Path, options: Options) -> Table:
    """The rival gets the same weighting, but has no German stop words."""
    table = Table("topics", ["Texts", "k", "NMI, five seeds", "scikit-learn's", "k by `auto`"])
    readers = {"bbc": lambda _: bbc_articles(), "reuters": read_reuters, "german": read_german}
    for name in filter(options.wants, readers):
        texts, truth = readers[name](data)
        k = len(set(truth))
        ours = [sh.cluster_texts(texts, k, seed=seed).labels for seed in range(5)]
        theirs = [topics_by_script(texts, k, seed) for seed in range(5)]
        scores = ([normalized_mutual_info_score(truth, y) for y in side] for side in (ours, theirs))
        table.add(name, k, *map(spread, scores), sh.cluster_texts(texts).k)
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
