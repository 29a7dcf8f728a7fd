"""Numbers and names as a reader wants to see them."""

import math
from collections.abc import Iterable, Sequence
from itertools import accumulate


def rounded(values: Iterable[float]) -> list[str]:
    """Format values with equal decimals, and enough of them to tell the values apart.

    >>> rounded([12345.6, 7.0]), rounded([0.5, float("nan")])
    (['12,346', '7'], ['0.50', ''])
    """
    values = list(values)
    known = [value for value in values if not math.isnan(value)]
    largest = max(map(abs, known), default=0)
    spread = max(known, default=0) - min(known, default=0)
    spread = spread if spread > 1e-9 * largest else largest or 1
    decimals = max(0, 1 - math.floor(math.log10(spread)), int(largest < 100))
    style = f"z,.{decimals}f" if decimals <= 6 and largest < 1e15 else ".4g"
    return ["" if math.isnan(value) else format(value, style) for value in values]


def exact(value: float) -> str:
    """
    >>> exact(12000.0), exact(0.25)
    ('12,000', '0.25')
    """
    return f"{value:z,.13g}"


def percent(share: float) -> str:
    """Format a share as a percentage, but never as 0% for some, nor as 100% for not all.

    >>> [percent(share) for share in (0, 0.001, 0.5, 0.999, 1)]
    ['0%', '<1%', '50%', '>99%', '100%']
    """
    if math.isnan(share):
        return ""
    if 0 < share <= 0.005:
        return "<1%"
    return ">99%" if 0.995 <= share < 1 - 1e-12 else f"{share:z.0%}"


def shortened(name: str, width: int = 44) -> str:
    """Drop the middle of a long name, as a table's names tend to differ at the start or the end.

    >>> shortened("Population by age, under 18", 25)
    'Population … age, under 18'
    """
    name = " ".join(name.split())
    if len(name) <= width:
        return name
    head, tail = name[: 2 * width // 5 + 1], name[-(3 * width // 5) :]
    return f"{head.rpartition(' ')[0] or head[:-1]} … {tail.partition(' ')[2] or tail[1:]}"


def listed(names: Iterable[object], width: int = 200) -> str:
    """
    >>> listed(["north", "south", "west"], 10)
    'north, south and 1 more'
    """
    texts = list(map(str, names))
    shown = max(1, sum(length <= width for length in accumulate(map(len, texts))))
    more = f" and {len(texts) - shown:,} more" if len(texts) > shown else ""
    return ", ".join(texts[:shown]) + more


def joined(texts: Sequence[str], word: str = "and") -> str:
    """
    >>> joined(["a", "b", "c"]), joined(["a", "b"], "or"), joined(["a"])
    ('a, b and c', 'a or b', 'a')
    """
    return f" {word} ".join(filter(None, [", ".join(texts[:-1]), *texts[-1:]]))


def round_steps(low: float, high: float, most: int = 6, least: float = 0) -> list[float]:
    """Return evenly spaced round numbers within a range, at least `least` apart.

    >>> round_steps(3, 48), round_steps(0.8, 3.2, least=1)
    ([10.0, 20.0, 30.0, 40.0], [1.0, 2.0, 3.0])
    """
    if not 1e-300 < (width := high - low) < math.inf:
        return []
    unit = 10.0 ** math.floor(math.log10(width / most))
    step = max(
        least, next(unit * size for size in (1, 2, 5, 10, 20) if width / (unit * size) <= most)
    )
    return [float(at * step) for at in range(math.ceil(low / step), math.floor(high / step) + 1)]


def sentence(text: str) -> str:
    """Start with a capital, unless the first word is spelled in a way of its own.

    >>> sentence("total spend"), sentence("eBay sales"), sentence("net_sales")
    ('Total spend', 'eBay sales', 'net_sales')
    """
    first = text.partition(" ")[0]
    return text[0].upper() + text[1:] if first.isalpha() and first.islower() else text
