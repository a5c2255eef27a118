"""Groundedness: does each number in an answer come from somewhere?

This says where a number came from, not whether it is right. A sum that the model did in its head
is ungrounded even when it is correct, and a number copied from the wrong row is grounded.
"""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal

from ..core.messages import Message

SCALES = {
    **dict.fromkeys(["%", "percent", "per cent"], -2),
    **dict.fromkeys(["k", "thousand", "千"], 3),
    **dict.fromkeys(["m", "million", "百万"], 6),
    **dict.fromkeys(["bn", "billion"], 9),
    **dict.fromkeys(["trillion", "万亿"], 12),
    "万": 4,
    "千万": 7,
    "亿": 8,
}
NUMBER = re.compile(
    r"""
    (?P<minus> (?<![A-Za-z0-9)%-]) - [$€£¥]? )?         # but 3-5 is a range, and A-5 a name
    (?P<digits> (?<![0-9]) [0-9]{1,40} (?:[.,'_][0-9]{1,40}){0,20} | (?<![\w.]) \.[0-9]{1,40} )
    (?: e (?P<power> [-+]?[0-9]{1,3} ) (?![0-9A-Za-z]) )?
    (?: [ ]? (?P<scale> % | 百万 | 千万 | 万亿 | 万 | 亿 | 千(?![克米瓦卡])
        | (?: per[ ]?cent | thousand | [mb]illion | trillion | bn | k | (?-i:M) ) (?![A-Za-z]) ) )?
    """,
    re.VERBOSE | re.IGNORECASE,
)
LIST_MARKER = re.compile(r"^[ \t#*]*(?:step )?[0-9]{1,2}(?:[.):][ *]+|、)(?=\S)", re.I | re.M)
# Spaces between groups of three digits, as in 1 234 567.
SPACED = re.compile(r"(?<![0-9.,])[0-9]{1,3}(?:[\u00a0\u2009\u202f][0-9]{3})+(?![0-9])")
GROUPED = re.compile(r"[1-9][0-9]{0,2}(?:(?:,[0-9]{2})*(?:[,'_][0-9]{3})+)(?:\.[0-9]+)?")
GROUPED_WITH_DOTS = re.compile(r"[1-9][0-9]{0,2}(?:(?:\.[0-9]{3})+,[0-9]+|(?:\.[0-9]{3}){2,})")


@dataclass(frozen=True)
class Number:
    """A number as written. `readings` are its possible values, with the precision written."""

    text: str
    readings: tuple[Decimal, ...]  # 12% is 0.12, or 12; the likeliest comes first


def ungrounded_numbers(answer: str, sources: str | Iterable[str | Message]) -> list[str]:
    """The numbers in `answer` that no source supports, as written and without repeats.

    `sources` are texts or messages, such as `agent.history`. What the model itself wrote is no
    evidence, so assistant messages are skipped, and so are its summaries. A source supports a
    number that is the same after rounding (3.14 for 3.14159, 1.2 million or 1,200,000 for
    1,234,567), with other separators, as a percentage (12.5% for 0.125), or without its sign.
    """
    found = (n for text in _evidence(sources) for n in numbers_in(text, as_evidence=True))
    known = sorted({reading.copy_abs() for number in found for reading in number.readings})
    missing = (n.text for n in numbers_in(answer) if not _is_supported(n, known))
    return list(dict.fromkeys(missing))


def _evidence(sources: str | Iterable[str | Message]) -> Iterable[str]:
    for source in [sources] if isinstance(sources, str) else sources:
        if isinstance(source, str):
            yield source
        # An objection may quote the very number that it objects to.
        elif source.role != "assistant" and source.note not in ("summary", "objection"):
            yield source.content


def _is_supported(number: Number, known: list[Decimal]) -> bool:
    for reading in number.readings:
        value, rounding = reading.copy_abs(), _last_place(reading) / 2
        place = bisect_left(known, value)
        if any(abs(near - value) <= rounding for near in known[max(place - 1, 0) : place + 1]):
            return True
    return False


def _last_place(value: Decimal) -> Decimal:
    """What the last digit that counts is worth: 0.01 in 3.14, and 100 in 12,300."""
    _, digits, exponent = value.as_tuple()
    zeros = len(digits) - len("".join(map(str, digits)).rstrip("0")) if exponent == 0 else 0
    # Two digits always count, or else 100 would pass for anything from 50 to 150.
    return Decimal(10) ** (int(exponent) + min(zeros, max(len(digits) - 2, 0)))


def numbers_in(text: str, as_evidence: bool = False) -> Iterator[Number]:
    """Each number in `text`, except the numbering of a list's items.

    `as_evidence` is for reading evidence: it keeps those, and takes 3,141 for 3 and 141 as well,
    which is what it means in a row of a CSV file.
    """
    text = SPACED.sub(lambda match: ",".join(match[0].split()), text)
    # A Chinese comma parts two numbers, so it must not turn into a thousands separator.
    text = unicodedata.normalize("NFKC", text.replace("，", ", ")).replace("−", "-")
    for match in NUMBER.finditer(text if as_evidence else LIST_MARKER.sub("", text)):
        digits = match["digits"]
        if whole := _as_one_number(digits):
            yield Number(match[0], _readings(whole, match))
        if not whole or (as_evidence and "," in digits):
            yield from _parts(digits, "-" if match["minus"] else "")
        if as_evidence and re.fullmatch(r"[0-9]+,[0-9]+", digits):
            yield Number(digits, (Decimal(digits.replace(",", ".")),))


def _as_one_number(digits: str) -> str:
    """`digits` with no separator but a decimal point, or "" if it is a list or a version."""
    if re.fullmatch(r"[0-9]*\.?[0-9]+", digits):
        return digits
    if GROUPED.fullmatch(digits):
        return re.sub(r"[,'_]", "", digits)
    if GROUPED_WITH_DOTS.fullmatch(digits) or re.fullmatch(r"[0-9]+,[0-9]{1,2}", digits):
        return digits.replace(".", "").replace(",", ".")
    return ""


def _readings(digits: str, match: re.Match[str]) -> tuple[Decimal, ...]:
    sign, power = "-" if match["minus"] else "", int(match["power"] or 0)
    scale = SCALES.get((match["scale"] or "").lower(), 0)
    return tuple(Decimal(f"{sign}{digits}e{power + shift}") for shift in dict.fromkeys([scale, 0]))


def _parts(digits: str, sign: str) -> Iterator[Number]:
    for field in re.split(r"[,'_]", digits):
        for part in field.split(".") if field.count(".") > 1 else [field]:
            if part:
                yield Number(sign + part, (Decimal(sign + part),))
                sign = ""
