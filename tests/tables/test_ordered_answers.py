import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import steinhaus as sh
from steinhaus.base.errors import InputError
from steinhaus.tables import options

AGREEMENT = "Strongly disagree|Disagree|Neither agree nor disagree|Agree|Strongly agree"
SCALES = [
    AGREEMENT,
    "Disagree strongly|Disagree a little|Neutral|Agree a little|Agree strongly",
    "Completely disagree|Mostly disagree|Somewhat disagree|Somewhat agree|Mostly agree|Fully agree",
    "Never|Rarely|Sometimes|Often|Very often|Always",
    "Never|Less than once a month|Monthly|2-3 times a month|Once a week|Several times a week|Daily",
    "Very dissatisfied|Dissatisfied|Neither satisfied nor dissatisfied|Satisfied|Very satisfied",
    "Not at all satisfied|Not very satisfied|Somewhat satisfied|Very satisfied|Extremely satisfied",
    "Not important|Slightly important|Moderately important|Important|Very important",
    "Not at all important|Slightly important|Neutral|Moderately important|Very important",
    "Not at all|A little|Moderately|Quite a bit|Extremely",
    "Very poor|Poor|Fair|Good|Very good|Excellent",
    "Stimme überhaupt nicht zu|Stimme eher nicht zu|Teils/teils|Stimme eher zu|Stimme voll zu",
    "trifft gar nicht zu|trifft nicht zu|weder noch|trifft zu|trifft völlig zu",
    "Lehne stark ab|Lehne ab|Neutral|Stimme zu|Stimme stark zu",
    "nie|selten|gelegentlich|oft|immer",
    "sehr unzufrieden|eher unzufrieden|eher zufrieden|sehr zufrieden|äußerst zufrieden",
    "unwichtig|weniger wichtig|wichtig|sehr wichtig",
    "Under 18|18-24|25 to 34|35\u201364|65+",
    "less than $10,000|$10,000 - $24,999|$25k-$50k|more than $50,000",
    "bis 1.000 €|1.001 bis 2.500 €|über 2.500 €",
    "Less than 6 months|6-12 months|1-2 years|3 years or more",
    "none|1-2|3-5|>5",
    "1 year|2 years|3 years|more than 3",
    "1|2|3|4+",
    "1|2|3|>3",
]


def prepared(frame, **given):
    return options.prepare(options.read(frame, given), given)


def survey(scale, n_rows=120):
    """Return a table of answers on this scale, and its numbered twin."""
    answers = np.array(scale.split("|"))
    rng = np.random.default_rng(0)
    points = rng.integers(len(answers), size=(n_rows, 3))
    names = ["a", "b", "c"]
    return pd.DataFrame(answers[points], columns=names), pd.DataFrame(points + 1, columns=names)


@pytest.mark.parametrize("scale", SCALES)
def test_worded_answers_are_prepared_as_their_numbers(scale):
    words, numbers = survey(scale)
    found = prepared(words).rows
    assert list(found.preparation.features[0].answers) == scale.split("|")
    assert_array_equal(found.matrix, prepared(numbers).rows.matrix)


@pytest.mark.parametrize(
    "values",
    [
        "red|green|blue",
        "Agree|Often|Very satisfied",
        "2-1|1-3|0-2",
        "555-1234|555-9876|610-2000",
        "10 kg|5-8 m|>20 s",
        "Yes|No|Not sure",
    ],
)
def test_other_texts_stay_categories(values):
    table = options.with_answers(options.read(survey(values)[0], {}), {})
    assert not any(column.answers for column in table.columns)


def test_an_answer_that_nobody_gave_keeps_its_place():
    words, numbers = survey(AGREEMENT)
    words["a"], numbers["a"] = words["a"].replace("Disagree", "Agree"), numbers["a"].replace(2, 4)
    for columns in ["a", "b"], ["a"]:
        assert_array_equal(prepared(words[columns]).table["a"].values, numbers["a"])


def test_no_answer_and_a_few_strays_count_as_missing():
    words, _ = survey(AGREEMENT)
    words.loc[:3, "a"] = ["Don't know", "n/a", "Agre", " AGREE "]
    found = prepared(words)
    assert_array_equal(found.table["a"].values[:4], [np.nan, np.nan, np.nan, 4])
    assert any("'Agre' in a" in note for note in found.notes)


def test_ordered_categoricals_keep_their_order(tmp_path):
    words, numbers = survey("small|medium|large")
    kind = pd.CategoricalDtype(["small", "medium", "large"], ordered=True)
    frame = words.astype(kind).assign(c=pd.cut(numbers["c"] * 5, [0, 5, 10, 15]))
    assert_array_equal(prepared(frame).rows.matrix, prepared(numbers).rows.matrix)
    frame[["a", "b"]].to_parquet(tmp_path / "t.parquet")
    assert_array_equal(prepared(tmp_path / "t.parquet").table["b"].values, numbers["b"])


@pytest.mark.parametrize(
    "order", ["a,b,c=S<M<L", ["a=s < m < l", "b,c=S<M<L"], {"a,b": ["S", "M", "L"], "c": "S<M<L"}]
)
def test_any_order_can_be_given(order):
    words, numbers = survey("S|M|L")
    assert_array_equal(prepared(words, order=order).rows.matrix, prepared(numbers).rows.matrix)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"order": "a=S<M"}, "also holds 'L'"),
        ({"order": "S<M<L"}, "at least two different answers"),
        ({"order": "a=S<M<S<L"}, "at least two different answers"),
        ({"order": "z=S<M<L"}, "no column 'z'"),
        ({"order": "a=S<M<L", "encode": "a"}, "name it once"),
    ],
)
def test_a_wrong_order_is_refused(given, message):
    with pytest.raises(InputError, match=message):
        prepared(survey("S|M|L")[0], **given)


def test_a_saved_model_reads_answers_as_it_learned_them(tmp_path):
    words, numbers = survey(AGREEMENT)
    result = sh.cluster_table(words, 3, out=tmp_path)
    model = sh.load(tmp_path / "model.npz")
    assert_array_equal(model.predict(words), result.labels)
    assert_array_equal(model.predict(words[:1]), result.labels[:1])
    assert_array_equal(model.predict(numbers), result.labels)
    new = options.read(pd.DataFrame({"a": ["Somewhat agree", "purple"]}), {})
    assert_allclose(model.preparation.features[0].read(new["a"]), [3.5, np.nan])
    with pytest.raises(InputError, match="'a' has no value"):
        model.predict(words.assign(a="purple"))
    assert "1 = Strongly disagree" in result.report()


def test_reduce_gives_mean_points():
    words, numbers = survey(AGREEMENT)
    found, twin = sh.reduce_table(words, 10), sh.reduce_table(numbers, 10)
    assert_allclose(found.frame, twin.frame)
    assert_allclose(found.points, twin.points)


@pytest.mark.parametrize("scale", [AGREEMENT, "1|2|3+"])
def test_outliers_scores_answers_as_their_numbers(scale):
    words, numbers = survey(scale)
    assert_allclose(sh.find_outliers(words).scores, sh.find_outliers(numbers).scores)
    found, twin = (sh.find_outliers(each[:20], train=each[20:]) for each in (words, numbers))
    assert_allclose(found.scores, twin.scores)
    assert "a" in sh.find_outliers(words, encode="a").model.inspection.levels


def test_a_far_answer_is_an_outlier_and_its_reason_quotes_the_words():
    words = survey("Agree|Strongly agree")[0]
    words.loc[3, "a"], words.loc[7, "a"] = "Neither agree nor disagree", "Strongly disagree"
    result = sh.find_outliers(words[["a"]].assign(age=np.arange(120) % 7 + 30.5), k=1)
    assert result.worst(1) == [7]
    reason = "a is Strongly disagree; most of its peers have Agree to Strongly agree"
    assert result.reasons[7] == result.public_reasons([7])[0] == reason
