"""Spelling out a corrected line. Told only what is wrong, a small model sends the line again."""

import re

ABOUT_TEXT = r"(?<![\w-])str(?:ings?)?\b"  # not "f-string", nor "strength"
WHOLE_TABLE = r"(\bdf\d*(?:\.groupby\([^()]*\))?\.(?:corr|mean|median|std))\(\)"
# What the error says, what the line has, and what is wanted there. Models learnt older libraries.
RULES = [
    (r"split\(\) takes", r"(\.str\.r?split\((['\"])[^'\"]*\2, *)(\d+)", r"\1n=\3"),
    ("argument 'method'", r"\.fillna\(method=['\"]([fb]fill)['\"],? *", r".\1("),
    ("attribute 'applymap'", r"\.applymap\(", ".map("),
    (ABOUT_TEXT, WHOLE_TABLE, r"\1(numeric_only=True)"),
    ("argument 'squared'", r", *squared=False\)", ") ** 0.5"),
    ("argument 'sparse'", r"\bsparse=", "sparse_output="),
    ("f-string.* backslash", r"\\['\"]", "'"),
]


def corrected_line(error: str) -> str:
    """The line that failed, as it should be, or nothing if no rule fits it."""
    cause = error.strip().rpartition("\n")[2]
    for line in re.findall(r"(?m)^line \d+: (.*)", error)[-1:]:
        for sign, old, new in RULES:
            if re.search(sign, cause) and re.search(old, line):
                return re.sub(old, new, line)
    return ""
