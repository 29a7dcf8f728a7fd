"""Answers in surveys: points of a scale that carry a label, and lists of ticked options."""

import re

import numpy as np

_POINT = r"(?P<point>[-+]?\d{1,3})"
_LABELLED = [
    re.compile(
        rf"\(?{_POINT}(?:\s*[-\u2013\u2014=:.)(]\s*|\s+(?=[A-Z]))(?P<label>[^\W\d_]{{2}}\D*)"
    ),
    re.compile(rf"(?P<label>[^\W\d_]{{2}}\D*?)(?:\s*[(=:]\s*|\s+[-\u2013]\s+|\s+){_POINT}\)?"),
]
_GRADED = re.compile(
    r"(?i)\b((dis)?agree|(dis|un)?satisf\w+|(un)?likely|(un)?important|never|rarely|often|always"
    r"|poor|bad|good|excellent|low(est)?|high(est)?|very|strongly|extremely|somewhat|neutral"
    r"|at all|sehr|eher|stimme|trifft|(un)?zufrieden|nie|immer)\b"
)
_NO_ANSWER = re.compile(
    r"(?i)(don.?t|do not) know|no (answer|opinion)|not applicable|prefer not|refused"
    r"|can.?t say|does(n.?t| not) apply|wei(ß|ss) (ich )?nicht|keine (angabe|antwort|meinung)"
)
_MOST_OPTIONS = 20
_LIST = re.compile(r"[1-9]\d?(?:\s*[,;|]\s*[1-9]\d?)*")


def labelled_point(cell: str) -> tuple[int, str] | None:
    """Return the number and the label of a cell that has both.

    >>> labelled_point("1 - Strongly disagree"), labelled_point("Agree (4)"), labelled_point("1 kg")
    ((1, 'Strongly disagree'), (4, 'Agree'), None)
    """
    match = _LABELLED[0].fullmatch(cell) or _LABELLED[1].fullmatch(cell)
    return (int(match["point"]), match["label"].casefold().capitalize()) if match else None


def is_no_answer(cell: str) -> bool:
    return bool(_NO_ANSWER.search(cell))


def is_graded(label: str) -> bool:
    """Return whether a label has a word of degree, as the points of a scale do."""
    return bool(_GRADED.search(label))


def is_degree(cell: str) -> bool:
    """Return whether a cell is by itself evidently a point of a scale, and no numbered question."""
    label = (labelled_point(cell) or (0, ""))[1]
    return is_graded(label) and len(label.split()) <= 4 and "?" not in label


def scale_points(answers: list[str]) -> dict[str, float] | None:
    """Return each distinct answer's number (NaN for "9 - Don't know") if they form a scale.

    Where all have a label, one must be a degree of something: "1 - North" is only a code.
    """
    points = {answer: float(answer) for answer in answers if re.fullmatch(r"[-+]?\d\d?", answer)}
    has_bare = bool(points)
    pairs = set()
    for answer in answers:
        if pair := labelled_point(answer):
            points[answer] = np.nan if _NO_ANSWER.search(pair[1]) else pair[0]
            pairs.add(pair)
    numbers, labels = ({pair[at] for pair in pairs} for at in (0, 1))
    is_short = not any(abs(point) > 11 for point in points.values())
    if not (pairs and is_short and len(pairs) == len(numbers) == len(labels)):
        return None
    is_marked = len(pairs) > 1 or any(re.search(r" - |[=(]", answer) for answer in points)
    is_scale = any(is_graded(label) for _, label in pairs) or (has_bare and is_marked)
    return points if is_scale and 2 * len(points) > len(answers) else None


def are_ticks(answers: list[str], decimal: str | None = None) -> bool:
    """Return whether the distinct answers are lists of ticked options, such as "1,3".

    Unless the table's `decimal` mark tells, pairs differ from fractions in that they ascend, and
    name options that also stand first.

    >>> are_ticks(["1", "3", "1,3", "2,3"]), are_ticks(["1", "1,3", "2,7", "3,3"])
    (True, False)
    """
    if not all(map(_LIST.fullmatch, answers)):
        return False
    ticks = [list(map(int, re.findall(r"\d+", answer))) for answer in answers]
    if not (lists := [each for each in ticks if len(each) > 1]):
        return False
    if any(len(set(each)) < len(each) for each in lists):
        return False
    if sum(not re.fullmatch(r"\d+(,\d+)?", answer) for answer in answers) * 10 >= len(lists):
        return True
    later = {each[-1] for each in lists}
    if decimal == "," or later <= {5, 25, 75} or len(lists) == len(ticks) < 5:  # halves, or too few
        return False
    is_known = max(later) <= max(each[0] for each in ticks) + 1
    if is_known and all(each == sorted(each) for each in lists):
        return True
    return decimal == "." and max(later) <= _MOST_OPTIONS and len(lists) < len(ticks)
