"""Where written tools are kept: one JSON file each, under PAICLI_HOME/tools."""

import json
from dataclasses import asdict
from pathlib import Path

from ..tools.files.disk import write_atomically
from .written import Written

VERSION = 1


def shelved(home: Path) -> list[Path]:
    return sorted((home / "tools").glob("*.json"))


def save(home: Path, written: Written) -> None:
    path = home / "tools" / f"{written.name}.json"
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    write_atomically(path, json.dumps({"version": VERSION, **asdict(written)}, indent=1).encode())


def load(path: Path) -> Written:
    """Read one kept tool. A `ValueError` says why that cannot be done."""
    try:
        record = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise ValueError(f"It cannot be read ({error}). Mend the file or delete it.") from None
    match record:
        case {"version": int(version)} if version > VERSION:
            raise ValueError(f"Its format, {version}, is newer than ours. Upgrade paicli-kernel.")
        case {"version": 1, "name": str(name), "code": str(code), "test": str(test)}:
            return Written(name, code, test)
    raise ValueError("It does not hold a tool. Mend the file or delete it.")
