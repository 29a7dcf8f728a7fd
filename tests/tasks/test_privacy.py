import base64
import html
import re

import numpy as np
import pandas as pd
import pytest

import steinhaus as sh
from steinhaus.cli import main

SURNAMES = ["Okonkwo", "Szymanski", "Valtonen", "Quispe", "Haddad", "Lindqvist"]
FORENAMES = ["Zbigniew", "Ngozi", "Tuuli", "Yupanqui", "Soraya"]
RNG = np.random.default_rng(0)
FORMS = {
    "full name": [f"{first} {last}" for first in FORENAMES for last in SURNAMES],
    "handle": [f"{first[:3]}{last}".lower() for first in FORENAMES for last in SURNAMES],
    "e-mail": [f"{first}.{last}@mail.test" for first in FORENAMES for last in SURNAMES],
    "phone": [f"+44 20 7946 {number}" for number in RNG.integers(1000, 9999, 30)],
    "serial": [f"EMP-{number}" for number in RNG.integers(1000, 9999, 30)],
    "number": (10 * RNG.integers(10**5, 10**6, 30) + 7).tolist(),
}


def visits(people=30, each=8):
    """Each person keeps to one of three groups, so that an identifier tells them apart."""
    person = np.arange(people * each) % people
    group, rng = person % 3, np.random.default_rng(1)
    frame = pd.DataFrame(
        {
            "lat": rng.normal(10 + 10 * group, 0.3),
            "lon": rng.normal(40 - 15 * (group == 1), 0.3),
            "device": np.array(["tablet", "laptop", "kiosk"])[group],
        }
    )
    frame.loc[4, "lon"] = 48
    return frame, person


def passed_on(folder):
    """Return all text of the report, its figures and the model, without thousands marks."""
    page = (folder / "report.html").read_text("utf-8")
    pattern = r"data:image/svg\+xml;base64,([^\"]+)"
    parts = [base64.b64decode(figure).decode() for figure in re.findall(pattern, page)]
    parts = [" ".join(re.findall(r">([^<]+)<", part)) for part in parts]
    parts.append(re.sub(pattern, "", page))
    if (folder / "model.npz").exists():
        with np.load(folder / "model.npz") as arrays:
            parts += [str(array.tolist()) for array in arrays.values()]
    return html.unescape(" ".join(parts)).replace("<wbr>", "").replace(",", "")


def leaked(values, folder):
    text = passed_on(folder)
    return [v for v in values if re.search(rf"(?<![\d.]){re.escape(str(v))}(?!\d)", text)]


JOBS = {
    "cluster": lambda frame, **more: sh.cluster_table(frame, 3, **more),
    "encode": lambda frame, **more: sh.cluster_table(frame, 3, encode=True, **more),
    "gower": lambda f, **more: sh.cluster_table(f, 3, method="kmedoids", metric="gower", **more),
    "geo": lambda frame, **more: sh.cluster_places(frame, "lat,lon", 3, **more),
    "outliers": sh.find_outliers,
    "train": lambda frame, **more: sh.find_outliers(frame, train=frame[30:], **more),
    "compare": lambda f, **more: sh.compare_table(f, 3, methods="kmeans", encode=True, **more),
}


@pytest.mark.parametrize("job", JOBS)
def test_repeated_identifiers_under_meaningless_names_stay_out(job, tmp_path):
    frame, person = visits()
    for at, values in enumerate(FORMS.values()):
        frame[f"c{at}"] = np.array(values)[person]
    result = JOBS[job](frame, ignore="c0", out=tmp_path)
    assert not leaked([value for values in FORMS.values() for value in values], tmp_path)
    assert job == "compare" or "tablet" in passed_on(tmp_path)
    if job != "compare":
        again = sh.predict_table(tmp_path / "model.npz", frame)
        name = "scores" if job in ("outliers", "train") else "labels"
        np.testing.assert_array_equal(getattr(again, name), getattr(result, name))


@pytest.mark.parametrize("job", ["encode", "geo", "outliers"])
def test_a_few_people_with_many_rows_each_stay_out(job, tmp_path):
    frame, person = visits(3, 60)
    columns = {
        "Account Manager": FORMS["handle"][:3],
        "c1": ["Sandra", "pierre.roux", "Quispe, Carlos"],
        "c2": FORMS["e-mail"][:3],
        "c3": FORMS["serial"][:3],
        "c4": ["sole@mail.test"] * 3,
        "c5": [4_417_093] * 3,
    }
    frame = frame.assign(**{name: np.array(values)[person] for name, values in columns.items()})
    JOBS[job](frame, out=tmp_path)
    hidden = [str(value).replace(",", "") for values in columns.values() for value in values]
    assert not leaked(hidden, tmp_path)


@pytest.mark.parametrize("job", ["encode", "geo", "outliers", "train"])
def test_stray_cells_among_categories_and_a_footer_stay_out(job, tmp_path):
    frame, _ = visits()
    frame.loc[[4, 50], "device"] = "lent to Ngozi", "zvaltonen"
    frame.loc[100:120, "device"] = "ring 020 7946 0958"
    path = tmp_path / "visits.csv"
    path.write_text(frame.to_csv(index=False) + "\nExported by Tuuli Haddad\n")
    if job == "train":
        sh.find_outliers(path, train=frame[30:], out=tmp_path / "out")
    else:
        JOBS[job](path, out=tmp_path / "out")
    assert not leaked(["Ngozi", "zvaltonen", "7946 0958", "Haddad"], tmp_path / "out")


def test_a_segment_of_one_person_does_not_give_their_number(tmp_path):
    frame, person = visits()
    frame = frame.assign(
        c=np.array(FORMS["number"])[person], lat=frame["lat"] + 999 * (person == 7)
    )
    assert 8 in sh.cluster_table(frame, 4, out=tmp_path).sizes
    assert not leaked(FORMS["number"], tmp_path)


def test_a_missing_word_stays_no_category():
    frame, _ = visits()
    result = sh.cluster_table(frame, 3, encode=True, missing="kiosk")
    assert sorted(result.preparation.features[-1].categories) == ["laptop", "tablet"]


def test_focus_picks_no_identifier(tmp_path):
    frame, person = visits()
    frame = frame.assign(a=np.array(FORMS["e-mail"])[person], b=np.array(FORMS["phone"])[person])
    frame["left"] = (person % 3 == 0) | (person == 1)
    result = sh.cluster_table(frame, 2, target="left", focus=True, out=tmp_path)
    assert result.left_out["a"] == result.left_out["b"] == "identifier"
    assert not leaked(FORMS["e-mail"] + FORMS["phone"], tmp_path)


@pytest.mark.parametrize(
    "values",
    [
        ["Home Office", "Small Business", "Corporate"],
        ["2019/2020", "2020/2021", "2021/2022"],
        ["April", "May", "June"],
    ],
)
def test_ordinary_categories_still_describe(values):
    frame, person = visits()
    result = sh.cluster_table(frame.assign(c=np.array(values)[person % 3]), 3)
    assert {p.category for s in result.segments for p in s.categories} >= set(values)


@pytest.mark.parametrize(
    "values",
    [
        ["10000-19999", "20000-29999", "30000 or more"],
        ["Strongly Disagree", "Somewhat Agree", "Strongly Agree"],
    ],
)
def test_ordered_answers_are_no_identifiers(values):
    frame, person = visits()
    result = sh.cluster_table(frame.assign(c=np.array(values)[person % 3]), 3)
    assert list(result.preparation.features[-1].answers) == values


@pytest.mark.parametrize("command", [["cluster", "-k", "3"], ["outliers"]])
def test_show_adds_columns_to_the_report_alone(command, tmp_path):
    frame, person = visits()
    frame = frame.assign(**{name: np.array(FORMS[name])[person] for name in FORMS})
    frame.drop(columns="number").to_csv(path := tmp_path / "visits.csv", index=False)
    for name, more in ("plain", []), ("shown", ["--show", "e-mail", "--show", "serial"]):
        with pytest.raises(SystemExit, match="0"):
            main([*command, str(path), "--out", str(tmp_path / name), *more])
    assert leaked(FORMS["e-mail"], tmp_path / "shown")
    assert leaked(FORMS["serial"], tmp_path / "shown")
    assert not leaked(FORMS["phone"] + FORMS["full name"], tmp_path / "shown")
    plain, shown = ((tmp_path / name / "model.npz").read_bytes() for name in ("plain", "shown"))
    assert plain == shown


def test_show_gives_a_mix_of_places_and_the_rare_value_of_an_outlier():
    frame, person = visits()
    frame = frame.assign(who=np.array(FORMS["handle"])[person])
    page = sh.cluster_places(frame, "lat,lon", 3, show="who").report()
    assert sum(handle in page for handle in FORMS["handle"]) >= 15
    frame.loc[9, "device"] = "toaster"
    result = sh.find_outliers(frame)
    assert "device is toaster" in result.reasons[9]
    assert "toaster" not in result.report()
    assert "device is toaster" in sh.find_outliers(frame, show="device").report()
    with pytest.raises(sh.InputError, match="did you mean 'who'"):
        sh.find_outliers(frame, show="whom")


def test_an_identifier_that_is_named_takes_part_with_a_warning():
    frame, person = visits()
    result = sh.cluster_table(frame.assign(who=np.array(FORMS["handle"])[person]), 3, encode="who")
    assert len(result.preparation.features[-1].categories) == 30
    assert "values of who, which may identify people" in result.notes[-1]
