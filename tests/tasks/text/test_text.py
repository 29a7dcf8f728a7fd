import gzip
import json
import os
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

import steinhaus as sh
from benchmarks.calls.commands import bbc_articles
from steinhaus.cli import main
from steinhaus.tasks.text.masks import masked
from steinhaus.tasks.text.terms import count_terms, fit_vocabulary
from steinhaus.tasks.text.words import terms_in

TOPICS = [
    "goal match striker league coach stadium referee penalty",
    "bank shares profit market investor dividend merger bond",
    "oven flour butter recipe sugar dough yeast simmer",
]
KINDS = [
    "disk /dev/sd{n} is {n}% full on web-{n}",
    "Failed password for {user} from 10.0.{n}.7 port {n} ssh2 on the gateway",
    "job 3f{n}a-77b2 timed out after {n}.5 s",
]


def articles(n=90, seed=0):
    rng, truth = np.random.default_rng(seed), np.arange(n) % 3
    common = ["the", "of", "and", "with", "which", "today", "report", "people"]
    words = ([*rng.choice(TOPICS[at].split(), 8), *rng.choice(common, 8)] for at in truth)
    return [" ".join(rng.permutation(text)) for text in words], truth


def alerts(n=120):
    truth, users = np.arange(n) % 4 % 3, ["ann", "bo", "root", "eve", "joe"]
    return [KINDS[kind].format(n=at, user=users[at % 5]) for at, kind in enumerate(truth)], truth


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([*map(str, arguments), "--json"])
        out, err = capsys.readouterr()
        return err if stop.value.code else json.loads(out)

    return run


@given(st.lists(st.none() | st.text("abÄß1 ,-\n\u00a0東京", max_size=20), min_size=1, max_size=6))
def test_counts_are_those_of_each_text_alone(texts):
    counts = count_terms(pa.array(texts, pa.large_string()), is_log=False)
    for text, row in zip(texts, counts.matrix.toarray()[counts.rows], strict=True):
        found = {term: count for term, count in zip(counts.terms, row, strict=True) if count}
        assert found == Counter(terms_in(text or ""))


def test_weights_are_tf_idf():
    texts = articles()[0]
    counts = count_terms(pa.array(texts), is_log=False)
    vocabulary = fit_vocabulary(counts, False, "none", [])[0]
    oracle = TfidfVectorizer(sublinear_tf=True, min_df=2, norm=None).fit_transform(texts)
    assert vocabulary.weigh(counts).toarray() == pytest.approx(oracle.toarray(), rel=1e-5)


@pytest.mark.parametrize(
    ("line", "pattern"),
    [
        ("Mon Jan  5 09:07:01 2024 up", "<*> up"),
        ("at 2024-01-05T09:07:01.5Z by node-7.", "at <*> by <*>."),
        ("id=123e4567-e89b-12d3-a456-426614174000 blk_-42 ffffffff -3", "id=<*>"),
        ("via fe80::ab:cd, 00:aa:bb:cc:dd:ee or db.example.org", "via <address> or <address>"),
        ("to a.b@example.org see https://example.org/a?b", "to <address> see <address>"),
        (r"open(C:\Users\ann) and/or ./a.txt: I/O", "open(<path>) and/or <path>: I/O"),
        ("Queue::add failed", "Queue::add failed"),
    ],
)
def test_masks(line, pattern):
    assert masked(pa.array([line]))[0].as_py() == pattern


def test_topics_are_found_named_and_predicted(tmp_path):
    texts, truth = articles()
    result = sh.cluster_texts([*texts, "", None, "of the"])
    assert adjusted_rand_score(truth, result.labels[:-3]) == 1
    assert result.labels[-3:].tolist() == [-1] * 3
    for topic in result.topics:
        words = TOPICS[truth[topic.typical_rows[0]]].split()
        assert set(topic.name.split(", ")) <= set(words)
        assert topic.examples[0] == texts[topic.typical_rows[0]]
    sh.save(result, tmp_path / "model.npz")
    again = sh.predict_texts(tmp_path / "model.npz", [*texts, "unheard"])
    np.testing.assert_array_equal(again.distances, result.distances[:-2])
    assert (again.labels == result.labels[:-2]).all()


def test_only_the_texts_own_stop_words_go():
    def terms(*texts, **options):
        return sh.cluster_texts(texts, 1, **options).model.vocabulary.terms

    assert terms("The war is over", "and the man has a hat") == ["hat", "man", "war"]
    assert terms("Der Mann war über die Straße") == ["mann", "strasse"]
    assert terms("the old war", language="German", stop_words="Old,x") == ["the"]


def test_a_folder_with_outputs_inside_it(run):
    for at, text in enumerate(articles(12)[0]):
        Path("docs", f"topic{at % 3}").mkdir(parents=True, exist_ok=True)
        encoding = ["utf-8", "utf-16", "cp1252", "utf-8-sig"][at % 4]
        Path("docs", f"topic{at % 3}", f"{at}.txt").write_text(f"{text} café", encoding)
    Path("docs/page.html").write_text("<style>p{color:red}</style><p>oven &amp; flour")
    Path("docs/scan.pdf").write_bytes(b"%PDF-1.4")
    Path("docs/.secret").write_text("hidden")
    first = run("text", "docs", "-k", 3, "--out", "docs/out")
    assert first["sizes"] == [5, 4, 4]
    assert run("text", "docs", "-k", 3, "--out", "docs/out") == first
    terms = set(sh.load("docs/out/model.npz").vocabulary.terms)
    assert terms - {*" ".join(TOPICS).split(), "today", "report", "people"} == {"café"}
    assert run("predict", "docs/out", "docs")["sizes"] == [5, 4, 4]
    assert "replace the input" in run("predict", "docs/out", "docs", "--out", "docs/page.html")


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs pipes and links")
def test_linked_folders_are_read_and_a_damaged_file_is_named(run):
    for folder in "docs", "elsewhere":
        Path(folder).mkdir()
        Path(folder, "a.txt").write_text(f"apple {folder}")
    Path("docs/more").symlink_to("../elsewhere")
    os.mkfifo("docs/pipe")
    assert run("text", "docs")["rows"] == 2
    Path("docs/cut.txt.gz").write_bytes(gzip.compress(b"pear")[:-5])
    assert "'cut.txt.gz': " in run("text", "docs")


def test_the_current_folder_names_the_outputs(run, tmp_path):
    Path("a.txt").write_text("apple")
    assert run("text", ".")["rows"] == run("text", ".")["rows"] == 1
    assert Path(f"{tmp_path.name}-clusters/report.html").exists()


def test_alerts_group_by_kind_and_get_their_repair_times(run):
    lines, truth = alerts()
    frame = pd.DataFrame({"host": "a", "message": lines, "minutes": 10 + 20 * truth})
    frame.to_csv("alerts.csv", index=False)
    summary = run("text", "alerts.csv", "--logs", "--target", "minutes")
    assert summary["names"][0] == "disk <path> is <*>% full on <*>"
    assert "Failed password for <*> from <address> port <*> on the gateway" in summary["names"]
    assert [item["value"] for item in summary["outcomes"][0]["ranking"]] == [50, 30, 10]

    new = "job 9 timed out after 3 s\r\n\r\nfan is broken in the rack\n"
    Path("new.log.gz").write_bytes(gzip.compress(new.encode()))
    assert (
        "1 line may be of a new kind"
        in run("predict", "alerts-clusters", "new.log.gz")["notes"][-1]
    )
    rows = pd.read_csv("new-predicted.csv")
    assert (rows["line"].tolist(), rows["expected_minutes"][0]) == ([1, 2, 3], 50)
    assert rows["cluster"].isna().tolist() == [False, True, False]


def test_fewer_kinds_than_asked_for():
    result = sh.cluster_texts([f"disk {at} full" for at in range(9)] + ["link down"], 5, logs=True)
    assert result.sizes == [9, 1]
    assert "so k is 2" in result.notes[-1]


def test_embeddings_decide_and_terms_name(run):
    texts, truth = articles()
    Path("texts.txt").write_text("\n".join(texts))
    vectors = np.eye(8)[np.minimum(truth, 1)] + np.random.default_rng(0).normal(0, 0.05, (90, 8))
    np.save("vectors.npy", vectors.astype(np.float16))
    summary = run("text", "texts.txt", "--embeddings", "vectors.npy")
    assert summary["sizes"] == [60, 30]
    assert set(summary["terms"][1][:8]) == set(TOPICS[0].split())
    arguments = "predict", "texts-clusters", "texts.txt"
    assert run(*arguments, "--embeddings", "vectors.npy")["sizes"] == [60, 30]
    assert "give --embeddings" in run(*arguments)
    for bad, message in [
        (vectors[1:], "89 rows for 90 texts"),
        (vectors[:, 1:], "the model takes 8"),
        (vectors * np.nan, "not finite"),
        (vectors.astype(object), "not a .npy file of numbers"),
    ]:
        np.save("bad.npy", bad)
        assert message in run(*arguments, "--embeddings", "bad.npy")


@pytest.mark.parametrize("logs", [False, True])
def test_texts_stay_text(tmp_path, logs):
    sh.cluster_texts(["=cmd() <script>one", "<img src=x> two"], 2, logs=logs, out=tmp_path)
    report = (tmp_path / "report.html").read_text("utf-8")
    assert "&lt;script&gt;one" in report and "<script" not in report and "<img src=x" not in report
    assert "\n'=cmd" in (tmp_path / "clustered.csv").read_text()


@pytest.mark.parametrize(
    ("content", "arguments", "message"),
    [
        (b"", [], "no words"),
        (b"1 2\n3 4", [], "no words"),
        (b"PK\x03\x04\0\0", [], "not plain text"),
        (b"apple\npear", ["-k", 3], "more than the 2 usable texts"),
        (b"apple", ["--language", "french"], "--language must be"),
        (b"apple", ["--encoding", "rot"], "--encoding"),
        (b"id,body\n1,apple\n2,pear", ["--column", "bod"], "did you mean 'body'"),
        (b"id,body\n1,apple\n2,pear", ["--column", "body", "--target", "body"], "holds the texts"),
    ],
)
def test_bad_input(run, content, arguments, message):
    Path("input").write_bytes(content)
    assert message in run("text", "input", *arguments)
    assert not Path("input-clusters").exists()


def test_too_many_clusters_times_terms_are_refused():
    texts = [f"w{at} w{at + 1}" for at in range(15_000)]
    with pytest.raises(sh.InputError, match="k=14000 is too many for 14,999 terms"):
        sh.cluster_texts(texts, 14_000)


def test_a_stored_model_checks_its_parts(tmp_path):
    model = sh.cluster_texts(["disk full", "link down"], 2, logs=True).model
    vocabulary = model.vocabulary
    for changes, message in [
        ({"names": ["one"]}, "names has 1 entries, expected 2"),
        ({"vocabulary": replace(vocabulary, terms=["disk"] * 4)}, "repeats a term"),
        ({"vocabulary": replace(vocabulary, idf=-vocabulary.idf)}, "between 0 and 100"),
        ({"vocabulary": replace(vocabulary, idf=np.ones(3))}, r"shape \(3,\), expected \(4,\)"),
    ]:
        sh.save(replace(model, **changes), tmp_path / "model.npz")
        with pytest.raises(sh.InputError, match=message):
            sh.load(tmp_path / "model.npz")


def test_bbc(data_dir):
    texts, truth = bbc_articles()
    for seed in range(3):
        labels = sh.cluster_texts(texts, 5, seed=seed).labels
        assert normalized_mutual_info_score(truth, labels) >= 0.88


@pytest.mark.parametrize("name", ["BGL", "HDFS"])
def test_real_logs(data_dir, name):
    frame = pd.read_csv(data_dir / "logs" / f"{name}_2k.log_structured.csv")
    for k, least in (frame["EventId"].nunique(), 0.98), ("auto", 0.9):
        result = sh.cluster_texts(frame, k, column="Content", logs=True)
        assert adjusted_rand_score(frame["EventId"], result.labels) >= least
        assert result.sizes == sorted(result.sizes, reverse=True)
