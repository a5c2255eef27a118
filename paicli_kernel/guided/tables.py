"""What a small model is told of a table: its columns, and what in the data caused an error."""

import ast
import itertools
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

from ..core.secrets import redact
from ..core.turn import Turn
from ..tools.files.data import Table, read_tables
from .progress import repeats, steps_in

DESCRIBED, NAMED = 40, 200  # columns that get a line, and columns that are at least named
LISTED = 5  # a column with no more distinct values than this has them all listed
MAX_TABLES = 3
KINDS = {"i": "int", "u": "int", "f": "float", "b": "bool", "M": "date"}  # the rest is text


def tables_in(turn: Turn) -> dict[str, Table]:
    """The tables that this turn's code may use, by the name of their variable."""
    return turn.state_of(tables_in, dict)


def load_tables(turn: Turn) -> Iterator[str]:
    """Describe each table that has just been read. The read shows that the policy allows it."""
    is_live = turn.tools["python"].effect == "kernel"
    for step in steps_in(turn):
        file = turn.workspace.resolve(path := str(step.call.arguments.get("path", ".")))
        if step.call.name != "read" or step.failed or not file.is_file():
            continue
        with suppress(OSError, ValueError):  # then the model sees what `read` gave
            is_elsewhere = is_live and Path.cwd() != turn.workspace.root  # after %cd
            for table in read_tables(file, str(file) if is_elsewhere else path):
                if isinstance(table, Table) and len(tables_in(turn)) < MAX_TABLES:
                    tables_in(turn)[name := _free_name(turn, table, is_live)] = table
                    yield f"This has run: {_load_line(name, table)}\n{_columns(name, table)}"


def _load_line(name: str, table: Table) -> str:
    return f"{name} = {table.code.replace('pandas.', 'pd.', 1)}"


def load_lines(code: str, turn: Turn) -> list[str]:
    """The lines that load the tables which `code` uses. A kernel keeps them once they have run."""
    used = [name for name in tables_in(turn) if re.search(rf"\b{name}\b", code)]
    return [_load_line(n, tables_in(turn)[n]) for n in used if not _is_kept(n, code, turn)]


def _is_kept(name: str, code: str, turn: Turn) -> bool:
    """After an error, code that goes on needs the table as it was left. A new start does not."""
    line, steps = _load_line(name, tables_in(turn)[name]), steps_in(turn)
    loads = [step for step in steps if line in str(step.call.arguments.get("code"))]
    if not (loads and turn.tools["python"].effect == "kernel"):
        return False
    if not loads[-1].failed:
        return True
    first_use = re.search(rf"(?m)^.*\b{name}\b.*", loads[-1].own_code)
    starts_again = repeats(steps) or not first_use or first_use[0] in code
    return name in vars(sys.modules["__main__"]) and not starts_again


def loading_rightly(code: str, turn: Turn) -> str:
    """A model often loads the table again by its name alone, without the options that it needs."""
    for table in tables_in(turn).values():
        call: Any = ast.parse(table.code, mode="eval").body
        for path in (repr(call.args[0].value), f'"{call.args[0].value}"'):
            code = code.replace(f".{call.func.attr}({path})", table.code.removeprefix("pandas"))
    return code


def _free_name(turn: Turn, table: Table, is_live: bool) -> str:
    """`df`, unless loading the table under that name would replace something else."""
    taken = vars(sys.modules["__main__"]) if is_live else {}
    names = (f"df{number if number > 1 else ''}" for number in itertools.count(1))
    unused = (name for name in names if name not in tables_in(turn))
    return next(name for name in unused if name not in taken or _holds(taken[name], table))


def _holds(value: Any, table: Table) -> bool:
    """Of a long table only the first rows have been read, so only those are compared."""
    rows = None if table.is_whole else len(table.frame)
    return type(value) is type(table.frame) and table.frame.equals(value.iloc[:rows])


def _columns(name: str, table: Table) -> str:
    """Shorter than the summary of `@file`, since a CPU takes a second to read a few lines."""
    frame = table.frame
    lines = [f"{name} has {'over ' * (not table.is_whole)}{len(frame)} rows. Its columns:"]
    columns = frame.iloc[:, :DESCRIBED].items()
    for about, alike in itertools.groupby(columns, lambda pair: _about(pair[1])):
        lines.append(f"{', '.join(repr(title) for title, _ in alike)} {about}")
    if rest := list(frame.columns[DESCRIBED:NAMED]):
        lines.append(f"Also: {', '.join(map(repr, rest))}")
    return redact("\n".join([*lines, *table.remarks.splitlines()]))


def _about(column: Any) -> str:
    """A column's type and gaps, with values where code would have to spell or parse them."""
    values = column.dropna().drop_duplicates().head(LISTED + 1).tolist()
    gaps = f", {missing} missing" if (missing := column.isna().sum()) else ""
    kind = f"({KINDS.get(column.dtype.kind, 'text')}{gaps})"
    if len(values) <= LISTED:
        return f"{kind}: {_values(sorted(values, key=str))}"
    return kind if column.dtype.kind in "iuf" else f"{kind}: {_values(values[:1])}, ..."


def _values(values: list[Any]) -> str:
    texts = (repr(redact(v)[:30]) if isinstance(v, str) else v for v in values)
    return ", ".join(f"{v:.6g}" if isinstance(v, float) else str(v) for v in texts)


def hint(turn: Turn) -> str:
    """What the tables add to an error or a `nan`: real column names, or the values at fault."""
    if not (tables_in(turn) and turn.added[-1].role == "tool"):
        return ""
    import pandas

    last = steps_in(turn)[-1]
    if not (last.failed or re.search(r"\bnan\b", last.result)):
        return ""
    error, code = last.error.get("message", last.result), last.own_code
    facts, last_line = [], error.strip().rpartition("\n")[2]
    for name, table in tables_in(turn).items():
        if "KeyError" in error or "AttributeError: 'DataFrame'" in error:
            wrong = last_line.partition(": ")[2].strip("'\"").casefold()
            titles = [str(title) for title in table.frame.columns]
            titles.sort(key=lambda title: -SequenceMatcher(None, wrong, title.casefold()).ratio())
            facts.append(f"The columns of {name} are: {', '.join(map(repr, titles[:DESCRIBED]))}")
            continue
        used = [(t, c) for t, c in table.frame.items() if f"'{t}'" in code or f'"{t}"' in code]
        for title, column in used[:DESCRIBED]:
            if column.isna().any() and "nan" in error.casefold():
                gaps = f"{name}[{title!r}] has {column.isna().sum()} missing values."
                facts.append(f"{gaps} Compute it again, skipping those rows.")
            elif column.dtype.kind not in KINDS and "str" in last_line:
                texts = column[pandas.to_numeric(column, errors="coerce").isna()].dropna()
                texts = column.dropna() if texts.empty else texts  # digits, as in a postcode
                shown = _values(texts.drop_duplicates().head(3).tolist())
                facts.append(f"{name}[{title!r}] holds text, such as {shown}.")
    return "\n".join(facts)
