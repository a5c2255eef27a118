"""Guessing the encoding of text that is not Unicode: the one in which it looks most like words.

Statistical detectors need more text than a small table or one line of output has.
"""

import codecs
import re
from functools import cache

# For each encoding, the codes of its punctuation and of its everyday characters. Ties go to
# the first, and `WORDS` settles those that matter.
EVERYDAY = {
    "gbk": [(0xA1A1, 0xA3FE), (0xB0A1, 0xD7F9)],
    "gb18030": [(0xA1A1, 0xA3FE), (0xB0A1, 0xD7F9)],
    "cp950": [(0xA140, 0xA2CE), (0xA440, 0xC67E)],
    "cp932": [(0x8140, 0x8396), (0x889F, 0x9872)],
    "cp949": [(0xA1A1, 0xA3FE), (0xB0A1, 0xC8FE)],
}
# What words look like: in alphabets, and in the scripts that have a sure sign.
WORDS = {
    "cp1252": re.compile(
        r"(?<=[A-Za-z])[À-ÖØ-öø-ÿœšž’]{1,2}(?![^\0-\x7f])|(?<![^\0-\x7f])[À-ÿ](?=[A-Za-z])"
        r"|(?<![^\0-\x7f])[àéÀ€£¥°±²³µ§©®«»“”‘’–—…×·½¿¡\xa0](?![^\0-\x7f])"
    ),
    "cp1251": re.compile(r"\b(?:[А-ЯЁ]?[а-яё]+|[А-ЯЁ]+)\b"),
    "cp932": re.compile(r"[ぁ-ヶ]{2,}"),
    "cp949": re.compile(r"[이다는을를의에하고가서은니요름울]"),
}


def guess_legacy(sample: bytes) -> str:
    # Begin at a line, and end anywhere: the sample may have been cut inside a character.
    lines = [line for line in sample.split(b"\n") if not line.isascii()]
    sample = b"\n".join(lines)[:4000] + b"\n"
    scores = {name: _score(sample, name) for name in ["cp1252", *EVERYDAY, "cp1251"]}
    best = max(scores, key=scores.__getitem__)
    return best if scores[best] > 0 else "cp1252"


def _score(sample: bytes, name: str) -> float:
    """About the share of the characters beyond ASCII that are plausible in this encoding."""
    text = codecs.decode(sample, name, "replace")
    beyond = [character for character in text if not character.isascii()]
    damaged = text[:-2].count("\ufffd")
    if not beyond or damaged * 20 > len(beyond):
        return 0
    in_words = len("".join(WORDS[name].findall(text))) if name in WORDS else 0
    if name not in EVERYDAY:
        return in_words / len(beyond) * (1 if name == "cp1252" else 0.95)
    everyday = sum(character in _everyday(name) for character in beyond)
    sure_sign = 0.2 if in_words * 5 > len(beyond) and in_words > 2 else 0
    # Text that decodes at all in a two-byte encoding has passed a test already.
    return 0.3 + 0.7 * everyday / len(beyond) + sure_sign - damaged / len(beyond)


@cache
def _everyday(name: str) -> frozenset[str]:
    lowest = 0x40 if name in ("cp950", "cp932") else 0xA1  # of a second byte
    codes = (code for first, last in EVERYDAY[name] for code in range(first, last + 1))
    return frozenset(c.to_bytes(2).decode(name, "ignore") for c in codes if c & 0xFF >= lowest)
