"""The terms of documents in any script, and the models that older rules made."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score

import steinhaus as sh
from steinhaus.tasks.text.terms import count_terms
from steinhaus.tasks.text.words import terms_in, terms_of_all

RELEASED = Path(__file__).parent / "released"


@pytest.mark.parametrize(
    ("text", "terms"),
    [
        ("हिन्दी भाषा। தமிழ் සිංහල", "हिन्दी भाषा தமிழ் සිංහල"),
        ("ދިވެހި བོད་སྐད", "ދިވެހި བོད སྐད"),
        ("كَتَبَ שָׁלוֹם", "كتب שלום"),
        ("ที่นี่ดี ទឹក မြို့", "ที่นี่ นี่ดี ទឹក မြို့"),
        ("iPhone手机、猫。サーバー", "iphone 手机 猫 サー ーバ バー"),
        ("𠮷野家 물 학교", "𠮷野 野家 물 학교"),
        ("yes👍🏿👍 ❤️ 🇵🇱🇫🇷 👩‍🔬 ©", "yes 👍 ❤ 🇵🇱 🇫🇷 👩‍🔬"),
        ("caf&eacute; &quot;it&#39;s&quot; R&amp;amp;D&nbsp;lab &#x1F600;", "café it lab 😀"),
        ("one<br />two <a href='x'>three</a> &copy=4", "one two three copy"),
        ("\x1b[1;31mred\x1b[0m\x1b[K #033[32mgreen", "red green"),
        ("Zei\u00adtung İzmir cafe\u0301", "zeitung izmir café"),
    ],
)
def test_terms(text, terms):
    assert count_terms(pa.array([text]), is_log=False).terms == terms.split()


@pytest.mark.parametrize(
    "topics",
    [
        ["ဘောလုံး အသင်း ပြိုင်ပွဲ ကစား", "ဘဏ် ငွေကြေး ဈေးကွက် အတိုး", "မိုးရွာ လေတိုက် မုန်တိုင်း နေပူ"],
        ["ฟุตบอล กีฬา ทีม ชนะ", "ธนาคาร เงิน ตลาด หุ้น", "ฝนตก พายุ อากาศ เมฆ"],
        ["🐶 🐱 🐭 🐰", "🚗 🚌 🚲 ✈️", "🌧️ ☀️ ❄️ 🌈"],
    ],
)
def test_topics_without_spaces(topics):
    rng, truth = np.random.default_rng(0), np.arange(60) % 3
    texts = ["".join(rng.choice(topics[at].split(), 6)) for at in truth]
    assert adjusted_rand_score(truth, sh.cluster_texts(texts, 3).labels) == 1


@pytest.mark.parametrize("name", ["documents", "log"])
def test_models_of_version_0_2_predict_as_they_did(name):
    result = sh.predict_texts(RELEASED / f"{name}.npz", RELEASED / "lines.txt")
    labels, distances = np.loadtxt(RELEASED / f"{name}.txt")
    np.testing.assert_array_equal(result.labels, labels)
    np.testing.assert_allclose(result.distances, distances, atol=1e-6)


@given(st.lists(st.text("abZ'-.,(\"2é@ \u2003", max_size=12), max_size=8))
def test_all_pieces_at_once_give_the_terms_of_each(pieces):
    terms, owners = terms_of_all(pa.array(pieces, pa.large_string()), terms_in)
    expected = [
        (at, term)
        for at, piece in enumerate(pieces)
        for part in piece.split()
        for term in terms_in(part)
    ]
    assert list(zip(owners, terms.to_pylist(), strict=True)) == expected
