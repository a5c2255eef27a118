"""Whether a file may start programs. A yes holds for what the file says now, and where it is."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..core.messages import ToolCall
from ..safety.approval import Approver, Question, put
from ..tools.files.disk import write_atomically

VERSION = 1


@dataclass(frozen=True)
class ConfigFile:
    """The servers are held as they were read, so what is shown is what would start."""

    path: Path
    label: str
    servers: dict[str, Any]
    home: Path
    is_own: bool  # the user's own file, which no project can bring

    @property
    def is_trusted(self) -> bool:
        if self.is_own:
            return True
        try:
            record = json.loads(self._record.read_bytes())
            is_newer, digest = record["version"] > VERSION, record.get("sha256")
        except (OSError, ValueError, KeyError, TypeError):
            return False
        if is_newer:
            raise ValueError(f"{self._record} is from a newer PaiCLI. Upgrade, or delete it.")
        return bool(digest == _digest(self.servers))

    def require_trust(self, approve: Approver | None) -> None:
        if self.is_trusted:
            return
        state = "has changed since you trusted it" if self._record.exists() else "is new"
        reason = (
            f"{self.label} {state}. Its servers would run with your rights, outside the sandbox, "
            "and get any ${VARIABLE} that it names. Trust it until it changes?"
        )
        shown = json.dumps(self.servers, indent=2, ensure_ascii=False)
        answer = put(Question(ToolCall("mcp"), reason=reason, preview=shown), approve)
        if not answer:
            how = " Nobody is there to ask: connect once by hand." * (answer.by == "nobody")
            raise PermissionError(f"{self.label} is not trusted, so nothing was started.{how}")
        record = {"version": VERSION, "path": str(self.path), "sha256": _digest(self.servers)}
        write_atomically(self._record, json.dumps(record).encode())

    def untrust(self) -> None:
        self._record.unlink(missing_ok=True)

    @property
    def _record(self) -> Path:
        return self.home / "mcp-trust" / f"{_digest(str(self.path))[:32]}.json"


def _digest(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
