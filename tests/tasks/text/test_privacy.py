"""What people pass on holds no addresses, secrets or people."""

import itertools

import pyarrow as pa
import pyarrow.compute as pc
import pytest

import steinhaus as sh
from steinhaus.tasks.text import cleaning, privacy
from steinhaus.tasks.text.privacy import shareable

# Each text with the part of it that must not be shown. All values are made up.
PRIVATE = [
    ("write to maple.birch@example.org", "maple"),
    ("write to jürgen.ahorn&#64;example.org", "ahorn"),
    ("from 198.51.100.23", "51.100"),
    ("from 2001:db8::beef:cafe", "beef"),
    ("call +44 20 7946 0958", "7946"),
    ("call (202) 555-0143", "0143"),
    ("call tel02079460111", "60111"),
    ("card 4111 1111 1111 1111", "4111"),
    ("open postgres://shop:wal/nut@db/orders", "nut"),
    ("open https://example.org/reset?code=hazel", "hazel"),
    ("DB_PASSWORD=almond", "almond"),
    ("Password: 'two pecans'", "pecans"),
    ("my password is cashew7", "cashew"),
    ("my password is tulip, I think", "tulip"),
    ("I changed the password to Tulip!", "tulip"),
    ("Das Kennwort lautet: tulpe", "tulpe"),
    ("refund for Anna Ahorn please", "ahorn"),
    ("ask José M. van der Linde-Eiche", "eiche"),
    ("called Mrs. O'Hazel twice", "hazel"),
    ("My name is Quince Medlar", "medlar"),
    ("Kind regards,\nQuince Medlar", "medlar"),
    ("run --api-key juniper", "juniper"),
    ('{"accessToken": "red cedar", "n": 1}', "cedar"),
    (r'{"msg": "got {\"secret\":\"larch\"}"}', "larch"),
    ("{'pin': 'rowan'}", "rowan"),
    ("<password>spruce</password>", "spruce"),
    ("\x1b[36mtoken\x1b[0m=willow", "willow"),
    ("password_new=aspen", "aspen"),
    ("signingKey=aspen", "aspen"),
    ("password\t=\taspen", "aspen"),
    ("wachtwoord: aspen", "aspen"),
    ("my password is: aspen7", "aspen"),
    ("user: bo, pass: aspen", "aspen"),
    ("Pwd={red aspen};", "aspen"),
    ("X-Auth: aspen", "aspen"),
    ("Authorization: ApiKey aspen", "aspen"),
    ('{"name":"DB_PASSWORD","value":"aspen"}', "aspen"),
    ('<input name="password" value="aspen">', "aspen"),
    ("body=%22password%22%3A%22aspen%22", "aspen"),
    ("mysql -u root -paspen shop", "aspen"),
    ("sshpass -p aspen ssh db", "aspen"),
    ("login -Password aspen", "aspen"),
    ("CREATE USER bo IDENTIFIED BY 'aspen'", "aspen"),
    ("jdbc:oracle:thin:bo/aspen@db", "aspen"),
    ("GET /reset?code=aspen HTTP/1.1", "aspen"),
    ("write to aspen [at] example [dot] org", "aspen"),
    ("write to aspen@例え.example", "aspen"),
    ("Authorization: Basic YWxkZXI=", "YWxkZXI"),
    ("Cookie: a=b; theme=poplar", "poplar"),
    ("sent Bearer chestnut-tree", "chestnut"),
    ("sent eyJhbGciOi.eyJzdWIi.linden", "linden"),
    ("sent " + "ghp" + "_sycamoresycamore", "sycamore"),
    ("sent qWxTz/rKpLmNb+vHgYtDsAzXcE", "rKpLmNb"),
    ("-----BEGIN PRIVATE KEY-----\nmahogany\n-----END PRIVATE KEY-----", "mahogany"),
]


@pytest.mark.parametrize("logs", [False, True])
@pytest.mark.parametrize(("text", "private"), PRIVATE)
def test_private_parts_reach_no_name_example_or_term(text, private, logs):
    result = sh.cluster_texts([text, "disk full"], 1, logs=logs)
    shown = repr([result.topics, result.model.vocabulary.terms, result.model.vocabulary.templates])
    assert private.lower() not in shown.lower()


@pytest.mark.parametrize("logs", [False, True])
def test_only_the_labelled_rows_keep_them(tmp_path, logs):
    (folder := tmp_path / "mail").mkdir()
    (folder / "maple@example.org.txt").write_text("refund maple@example.org password=almond")
    sh.cluster_texts(folder, logs=logs, out=tmp_path / "out")
    for name in "report.html", "clusters.csv", "model.npz":
        content = (tmp_path / "out" / name).read_bytes().replace(b"\0", b"")
        assert b"refund" in content and b"maple" not in content and b"almond" not in content
    assert "maple@example.org" in (tmp_path / "out" / "clustered.csv").read_text()


@pytest.mark.parametrize(
    "text",
    [
        "My password is wrong, and the token expired.",
        "The password is not working, and I need a password to log in",
        "Mark it as read in New York, with MS Word",
        "Invalid token: expired. Password: too short",
        "Try mysql -p shop, and/or ask why?",
        "The key: pass the ball to the bearer of the flag",
        "On 14.03.2024 at 10:00:01.250 we sold 1,250,000 for 19.99 each",
        "2024-03-14 10:00:01 auth: bypass=on NameSystem.addStoredBlock",
        "AbstractSingletonProxyFactoryBean in /usr/lib/python3/site-packages",
    ],
)
def test_ordinary_text_stays(text):
    assert shareable([text]) == [text]


def test_a_text_is_masked_alike_whatever_scripts_stand_beside_it():
    forms = "Anna {}ber", "Anna R{}th", "Anna Ro{}h", "regards, {}ber", "a{}@b.org"
    codes = [*range(1, 0x100), *range(0x2000, 0x2070), *range(0x20A0, 0x20D0)]
    texts = [form.format(chr(code)) for code in codes for form in forms]
    beside = ["Anna Ωμέγα", "regards, Łukasz", "密@b.org"]
    assert shareable(texts + beside) == [*shareable(texts), "<*>", "regards, <*>", "<address>"]


def test_no_secret_escapes_because_its_cue_was_not_found():
    leads = ["", "a ", "--", " -", "x-", ".", "_", "<", "my", "user: ann ", "docker ", '"']
    names = """password Passwd2x passwordconfirm secrets token api_key apiKey Пароль 密码 pass pw
        auth pin otp cvv sig sid jwt session signature cookie Cookie curl sshpass login mysqldump
        key MariaDB identified Bearer authorization credential_id"""
    links = [
        ":",
        ": ",
        "=",
        " = ",
        '":',
        "'=>",
        '\\" : ',
        " ",
        " is ",
        " - ",
        ">",
        "%22%3A",
        "[0]=",
    ]
    links += [" by ", " -p", " -p ", " x -u ", '","value":', " value=", "\t:= ", ":\n", "->"]
    values = ["tulip7", "a=b", "expired"]
    texts = pa.array(map("".join, itertools.product(leads, names.split(), links, values)))

    has_cue = pc.match_substring_regex(texts, privacy._SECRET_CUE)
    for pattern in privacy._NAMED_SECRET, privacy._JUDGED_SECRET:
        matches = pc.match_substring_regex(texts, pattern)
        assert matches.true_count > 50
        assert texts.filter(pc.and_not(matches, has_cue)).to_pylist() == []


def test_texts_are_masked_alike_on_several_threads(monkeypatch):
    monkeypatch.setattr(cleaning, "_THREAD_BYTES", 10)
    monkeypatch.setattr(cleaning, "default_thread_count", lambda: 7)
    for count in 2, 8, len(PRIVATE):
        texts = pa.array([text for text, _ in PRIVATE[:count]], pa.large_string())
        masked = cleaning.in_parallel(privacy.without_private_words, texts)
        assert masked == privacy.without_private_words(texts)
