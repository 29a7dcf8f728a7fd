"""Headers of several rows, and rows of totals."""

import pytest

ANSWERS = "".join(
    f"{901 + 7 * i},{1 + i % 5},{1 + i * i % 4},{5 - i % 3},{2 + i % 2}\n" for i in range(12)
)
WORDS = "".join(f"R_{i}x,{'Yes' if i % 2 else 'No'},{'Red' if i % 3 else ''}\n" for i in range(12))
TICKS = "".join(f"{901 + 7 * i},{'Tea' * (i % 2)},{'Milk' * (i % 3 > 0)},Rome\n" for i in range(12))


def import_ids(count):
    return ",".join(f'"{{""ImportId"":""QID{at}""}}"' for at in range(count)) + "\n"


@pytest.mark.parametrize(
    ("content", "names"),
    [
        ("Nr,Q1,Q2,Q3,Q4\nNr,How old?,1,Why?,Why?\n" + import_ids(5) + ANSWERS, "Nr,Q1,Q2,Q3,Q4"),
        ("Nr,Q1,Q2,Q3,Q4\nNr,I like it,I buy it,I use it,I sell it\n" + ANSWERS, "Nr,Q1,Q2,Q3,Q4"),
        (
            "ResponseId,Q1,Q2\nResponse ID,Happy?,Colour?\n" + import_ids(3) + WORDS,
            "ResponseId,Q1,Q2",
        ),
        ("ResponseId,Q1,Q2\nResponse ID,Happy?,Colour?\n" + WORDS, "ResponseId,Q1,Q2"),
        (
            "ID,How do you rate these?,,,Your age\n,Taste,Price,Service,Open-Ended Response\n"
            + ANSWERS,
            "ID,Taste,Price,Service,Your age",
        ),
        (
            "ID,What do you drink?,,Town\n,Tea,Milk,Response\n" + TICKS,
            "ID,What do you drink? Tea,What do you drink? Milk,Town",
        ),
        ("ID,a,b,c,d\n,Response,Response,Response,Response\n" + ANSWERS, "ID,a,b,c,d"),
        (
            "Shop,Sales,,Costs,\n,2023,2024,2023,2024\n" + ANSWERS,
            "Shop,Sales 2023,Sales 2024,Costs 2023,Costs 2024",
        ),
        (
            "Report\n\n,2023,,2024,\nShop,in,out,in,out\n" + ANSWERS,
            "Shop,2023 in,2023 out,2024 in,2024 out",
        ),
        (",x,x,y,y\n,min,max,min,max\nShop,,,,\n" + ANSWERS, "Shop,x min,x max,y min,y max"),
        (
            "Shop,Visits,,,\n,am,,pm,\n,m,f,m,f\n" + ANSWERS,
            "Shop,Visits am m,Visits am f,Visits pm m,Visits pm f",
        ),
        ("Who,Figures,,,\nShop,a,b,c,d\n" + ANSWERS, "Shop,a,b,c,d"),
        ("Title,,,,\n,a,b,c,d\n" + ANSWERS, "column_1,a,b,c,d"),
        (
            "ID,1 - How old?,2 - How tall?,3 - How fast?,4 - Why\n" + ANSWERS,
            "ID,1 - How old?,2 - How tall?,3 - How fast?,4 - Why",
        ),
    ],
)
def test_each_column_has_one_name_and_no_row_is_lost(read, content, names):
    table = read(content)
    assert (table.names, len(table)) == (names.split(","), 12)


def test_header_row_picks_one_of_the_rows(read):
    content = "Shop,Sales,,Costs,\n,net,gross,net,gross\n" + ANSWERS
    assert read(content, header_row=1).names[:2] == ["Shop", "Sales net"]
    assert read(content, header_row=2).names[1:] == ["net", "gross", "net_2", "gross_2"]


def test_a_first_row_without_numbers_is_no_header(read):
    rows = "".join(f"n{i},{i * 3 % 7},a{i},b{i}\n" for i in range(11))
    assert len(read("name,x,note,\nBob,,late,sick\n" + rows)) == 12


SALES = [(f"s{i}", 10 + i * i % 17, 0.5 + i % 4) for i in range(15)]
ROWS = "".join(f"{name},{units},{rate}\n" for name, units, rate in SALES)
UNITS = sum(units for _, units, _ in SALES)


@pytest.mark.parametrize(
    "content",
    [
        f"Whole country,{UNITS},1.9\n" + ROWS,
        f"Total,{UNITS},\n" + ROWS,
        f",{UNITS},\n" + ROWS,
        ROWS + f"*,{UNITS},\n",
        ROWS + f"** Total **,{UNITS},1.9\n",
        "=======,=====,====\n" + ROWS + f"-------,-----,----\n*,{UNITS},1.9\n",
    ],
)
def test_a_total_is_no_row(read, content):
    assert read("shop,units,rate\n" + content)["units"].numbers().tolist() == [r[1] for r in SALES]


SHOPS = "".join(f"s{i},{100 + 7 * i},{900 - 11 * i}\n" for i in range(20))  # 3330 and 15910


@pytest.mark.parametrize(
    "content",
    [
        "World,3332,15905\n" + SHOPS,
        "Total,4000,20000\n" + SHOPS,
        "Total,3330,15910\nAverage,166.5,795.5\n" + SHOPS,
        "Mean,167,796\nAll,3330,15910\n" + SHOPS,
        "All,3330,15910\n" + SHOPS + "All,3330,15910\n",
        *(f"{SHOPS}{label},3330,15910\n" * 2 for label in ("North *", "*North", "Nord Ergebnis")),
        f"{SHOPS.replace('s3,', 's3*,')}North total,3330,15910\n" * 2,
    ],
)
def test_only_the_shops_count(read, content):
    table = read("shop,units,sales\n" + content)
    assert table["units"].numbers()[~table.subtotals].mean() == 166.5
    assert (~table.subtotals).sum() % 20 == 0


def test_an_average_shop_below_the_total_stays(read):
    table = read("shop,units,sales\nAll,333166,1591795\nplain,166,795\n" + SHOPS * 100)
    assert (~table.subtotals).sum() == 2001


def test_starred_subtotals_are_marked_and_a_large_first_row_stays(read):
    table = read("shop,units,rate\n" + f"{ROWS}*,{UNITS},\n" * 2 + f"**,{2 * UNITS},\n")
    assert table["units"].numbers()[~table.subtotals].sum() == 2 * UNITS
    assert len(read(f"shop,units,rate\nCapital,{UNITS + 3},1.5\n" + ROWS)) == 16
