"""The table, and how it turns a call's needs into a verdict. Nothing here asks or runs anything."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from ..core.tool import Tool
from .needs import Need, Needs, Row
from .rules import Rule

Action = Literal["runs", "asks", "denied"]

MODES = ("read-only", "ask", "workspace", "full")
# "sandbox" runs in the sandbox. Where that cannot be, it asks, or in read-only mode is denied.
# A call with no needs only reads inside the workspace, and runs in every mode.
# fmt: off
TABLE: dict[Row, tuple[Action | Literal["sandbox"], ...]] = {
    #             read-only  ask        workspace  full
    "write":    ("denied",  "asks",    "runs",    "runs"),  # a file in the workspace
    "command":  ("denied",  "asks",    "sandbox", "runs"),  # or code in a subprocess
    "held":     ("sandbox", "sandbox", "sandbox", "runs"),  # safe only there: grep -r near .env
    "kernel":   ("denied",  "asks",    "asks",    "runs"),
    "guarded":  ("denied",  "asks",    "asks",    "runs"),  # outside, secret, settings, mass delete
    "function": ("denied",  "runs",    "runs",    "runs"),  # the user's own, with no effect given
    "external": ("denied",  "asks",    "asks",    "runs"),  # MCP tools
}
# fmt: on


@dataclass(frozen=True)
class Verdict:
    action: Action
    needs: Needs
    by: str = "policy"
    reason: str = ""
    sandboxed: bool = False
    unmet: tuple[Need, ...] = ()  # what the user would be asked about


def decide(tool: Tool, needs: Needs, mode: str, rules: Sequence[Rule], sandboxed: bool) -> Verdict:
    """The strictest cell that the call lands in, once the rules have had their say."""
    rules = [rule for rule in rules if rule.is_for(tool.name)]
    for rule in rules:
        if not rule.allow and (rule.forbids(needs) or (not sandboxed and _sweeps(rule, needs))):
            return Verdict("denied", needs, "rule", f"The user has a rule against it: {rule}.")

    actions = {need: _cell(need.row, mode, sandboxed) for need in needs.items}
    if denied := [need for need, action in actions.items() if action == "denied"]:
        return Verdict("denied", needs, reason=f"{reasons(denied)} The mode is {mode}.")

    asked = [need for need, action in actions.items() if action == "asks"]
    allowing = [rule for rule in rules if rule.allow]
    unmet = tuple(n for n in asked if not any(rule.meets(n, needs.places) for rule in allowing))
    if unmet:
        return Verdict("asks", needs, reason=reasons(unmet), sandboxed=sandboxed, unmet=unmet)
    return Verdict("runs", needs, "rule" if asked else "policy", sandboxed=sandboxed)


def reasons(needs: Sequence[Need]) -> str:
    """The gravest first, and only a few: nobody reads thirty."""
    gravest_first = sorted(needs, key=lambda need: need.row != "guarded")
    sentences = list(dict.fromkeys(need.why for need in gravest_first))
    more = [f"(And {len(sentences) - 4} more.)"] if len(sentences) > 4 else []
    return " ".join(sentences[:4] + more)


def _cell(row: Row, mode: str, sandboxed: bool) -> Action:
    cell = TABLE[row][MODES.index(mode)]
    if cell != "sandbox":
        return cell
    return "runs" if sandboxed else "denied" if mode == "read-only" else "asks"


def _sweeps(rule: Rule, needs: Needs) -> bool:
    return bool(rule.path) and any(rule.found_under(f, needs.places.root) for f in needs.swept)
