"""Write the made-up data of docs/recipes.md: python examples/make_recipe_data.py FOLDER"""

import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd

START = pd.Timestamp("2025-01-06")


def customers(rng):
    """By ID modulo 3: regulars, big spenders, and those who left."""
    who = np.repeat(np.arange(120), np.tile([20, 5, 2], 40))
    sales = {
        "invoice": np.arange(len(who)),
        "customer": [f"C{own:03}" for own in who],
        "date": START + pd.to_timedelta(rng.integers(np.array([360, 360, 60])[who % 3]), "D"),
        "units": rng.integers(1, 4, len(who)),
        "price": (np.array([8, 150, 20])[who % 3] * rng.lognormal(0, 0.3, len(who))).round(2),
    }
    lines = pd.DataFrame(sales)
    returns = lines[::50].assign(units=-1)
    people = {"customer": lines["customer"].unique(), "age": rng.integers(18, 80, 120)}
    return {"sales": pd.concat([lines, lines[::2].assign(units=1), returns]), "people": people}


def calls(rng):
    """Even callers ring at work, and odd ones in the evening."""
    who = rng.integers(60, size=3000)
    days = 7 * rng.integers(4, size=3000) + rng.integers(np.where(who % 2, 7, 5))
    hours = np.where(who % 2, 17, 7) + 6 * rng.random(3000)
    seconds = rng.exponential(np.where(who % 2, 600, 90)).astype(int)
    columns = {
        "caller": 4_500_000 + 37 * who,
        "start": (START.timestamp() + 86_400 * days + 3600 * hours).astype(int),
        "seconds": np.where(rng.random(3000) < 0.1, -1, seconds),
    }
    return {"calls": columns}


def articles(rng):
    topics = [
        "match goal coach league striker season referee stadium",
        "bank shares profit market investor merger dividend forecast",
        "storm rain flood wind frost drought thunder snow",
    ]
    words = [f"{topic} the report said today week".split() for topic in topics]
    bodies = [" ".join(rng.choice(words[at % 3], rng.integers(20, 40))) for at in range(90)]
    return {"articles": {"id": range(90), "body": bodies}}


def alerts(rng):
    kinds = [
        "Disk /dev/sd{} is {}% full",
        "Timeout while connecting to 10.0.{}.{}",
        "Replica {} lags behind primary by {} seconds",
        "Certificate {} expires in {} days",
    ]
    kind = np.arange(240) % 4
    past = {
        "message": [kinds[own].format(*rng.integers(1, 99, 2)) for own in kind],
        "minutes": rng.gamma(4, np.array([5, 10, 45, 2])[kind]).round(),
        "outage": (rng.random(240) < np.array([0.05, 0.2, 0.6, 0])[kind]).astype(int),
    }
    return {"alerts": past, "new-alerts": {"message": [own.format(100, 7) for own in kinds]}}


def offences(rng):
    spot = np.arange(450) % 3
    places = rng.normal(np.array([[48.0, -30.0], [48.05, -30.1], [47.95, -30.08]])[spot], 0.005)
    kinds = np.where(rng.random(450) < 0.6, spot, rng.integers(3, size=450))
    columns = {
        "latitude": places[:, 0].round(4),
        "longitude": places[:, 1].round(4),
        "district": np.array(["harbour", "old town", "station"])[spot],
        "offence": np.array(["theft", "burglary", "vandalism"])[kinds],
    }
    return {"offences": columns}


def visits(rng):
    sites = np.array(["news", "weather", "games", "video", "shop", "travel"])
    who = rng.integers(90, size=4000)
    liked = 2 * (who % 3) + rng.integers(2, size=4000)
    site = np.where(rng.random(4000) < 0.8, liked, rng.integers(6, size=4000))
    return {"visits": {"user": [f"u{own:02}" for own in who], "site": sites[site]}}


def grants(rng):
    """u042 is in sales, and may run the payroll."""
    roles = ["crm quotes leads", "payroll-admin ledger bank", "git deploy logs"]
    rows = [
        (f"u{user:03}", permission)
        for user in range(300)
        for permission in ["mail", *roles[user % 3].split(), *["vpn"] * rng.integers(2)]
    ]
    return {
        "grants": pd.DataFrame([*rows, ("u042", "payroll-admin")], None, ["user", "permission"])
    }


def claims(rng):
    table = pd.DataFrame(
        {
            "fault": rng.choice(["holder", "third party"], 1600),
            "cover": rng.choice(["all perils", "liability"], 1600),
            "age": rng.integers(18, 80, 1600),
        }
    )
    is_prone = (table["fault"] == "holder") & (table["cover"] == "all perils")
    fraud = (rng.random(1600) < np.where(is_prone, 0.3, 0.02)).astype(int)
    return {"claims": table.assign(fraud=fraud)[:1500], "new-claims": table[1500:]}


def traffic(rng):
    """The last two connections are a leak and a login by telnet."""
    kind = rng.integers(3, size=2000)
    table = pd.DataFrame(
        {
            "service": np.array(["http", "dns", "smtp"])[kind],
            "sent": rng.lognormal(np.array([6, 4, 9])[kind], 0.3).astype(int),
            "received": rng.lognormal(np.array([9, 5, 6])[kind], 0.3).astype(int),
        }
    )
    table.iloc[-2:] = [["dns", 4000, 150], ["telnet", 400, 8000]]
    return {"quiet": table[:1500], "traffic": table[1500:]}


def launches(rng):
    """h000 to h003 run a miner at night."""
    programs = np.array([["browser", "mail", "office"], ["compiler", "editor", "git"]])
    host = np.r_[rng.integers(4, 200, 8000), np.arange(200) % 4]
    is_mining = np.arange(8200) >= 8160
    hours = 24 * rng.integers(5, size=8200) + np.where(is_mining, 2, rng.uniform(8, 18, 8200))
    columns = {
        "host": [f"h{own:03}" for own in host],
        "time": (START + pd.to_timedelta(hours, "h")).round("s"),
        "process": np.where(is_mining, "miner", programs[host % 2, rng.integers(3, size=8200)]),
    }
    return {"launches": columns}


def readings(rng):
    state = rng.integers(4, size=4000)
    means = np.array([[20, 1, 0], [60, 2, 9], [80, 6, 9], [40, 6, 2]])
    values = rng.normal(means[state], [4, 0.4, 0.8]).round(2)
    table = pd.DataFrame(values, columns=["heat", "pressure", "flow"])
    return {"readings": table.assign(state=np.array(["off", "run", "peak", "clogged"])[state])}


def months(rng):
    """Of ten customers, four are occasional, three regular, two lapsed and one big. Each month,
    30 regulars lapse, 30 customers leave and 40 join."""
    kinds = np.array([[40, 3, 60], [12, 14, 300], [300, 2, 35], [15, 9, 2500]])
    tables = {}
    for month, name in enumerate(["january", "february", "march"]):
        who = np.arange(30 * month, 1000 + 40 * month)
        kind = np.repeat(range(4), [4, 3, 2, 1])[who % 10]
        is_lapsed = (kind == 1) & (who >= 500) & (who < 500 + 100 * month)
        typical = kinds[np.where(is_lapsed, 2, kind)]
        values = (typical * rng.lognormal(0, 0.15, typical.shape)).round().astype(int)
        tables[name] = pd.DataFrame(values, columns=["days_since_order", "orders", "revenue"])
        tables[name].insert(0, "customer_id", [f"C{own:04}" for own in who])
    return tables


def write_all(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    makers = customers, calls, articles, alerts, offences, visits
    for make in (*makers, grants, claims, traffic, launches, readings):
        for name, table in make(np.random.default_rng(0)).items():
            pd.DataFrame(table).to_csv(folder / f"{name}.csv", index=False, mode="x")
    with closing(sqlite3.connect(folder / "shop.db")) as database:
        for name, table in months(np.random.default_rng(0)).items():
            table.to_sql(name, database, index=False)


if __name__ == "__main__":
    write_all(Path(sys.argv[1] if len(sys.argv) > 1 else "recipe-data"))
