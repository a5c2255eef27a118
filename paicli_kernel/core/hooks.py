"""Where everything that is not the loop plugs into it."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .events import Event
    from .messages import Message, ToolCall
    from .model import ModelError, Request
    from .results import ToolResult
    from .tool import Tool
    from .turn import Turn


class Hook:
    """Subclass this and override the methods that you need. Hooks run in the order given."""

    # Whether the hook also steers workers, the agents that run inside a turn, as a limit on
    # spending must. Either way its `on_event` hears of them only through `Nested` events.
    inherited = False

    def __init_subclass__(cls) -> None:
        # A check on calls is inherited unless it says otherwise, or a worker would escape it.
        mixins = [base for base in cls.__mro__ if not issubclass(base, Hook)]
        defined = {name for source in (cls, *mixins) for name in vars(source)}
        if "before_tool" in defined and "inherited" not in defined:
            cls.inherited = True

    def before_step(self, turn: Turn) -> None:
        """Make lasting changes before the model is asked: `turn.note`, `rewrite` or `stop`."""

    def shape_context(self, turn: Turn, request: Request) -> Request:
        """Change what the model sees, for this one request."""
        return request

    def before_tool(self, turn: Turn, call: ToolCall, tool: Tool) -> ToolResult | None:
        """Let a call run (None), answer it yourself, or refuse it by raising `ToolError`.

        The call's arguments are validated, with defaults filled in. Any exception refuses it.
        """
        return None

    def after_tool(self, turn: Turn, call: ToolCall, result: ToolResult) -> ToolResult:
        """Change a result, an error too, before the model or any observer sees it.

        The call is as the model sent it, since it may have failed validation.
        """
        return result

    def before_finish(self, turn: Turn, answer: Message) -> str | None:
        """Accept an answer (None), or send the model back to work with a reason."""
        return None

    def recover(self, turn: Turn, error: ModelError) -> bool:
        """Mend what made a request fail, and return True to have it tried once more."""
        return False

    def on_event(self, turn: Turn, event: Event) -> None:
        """Watch. An exception here never stops the run."""

    def reset(self) -> None:
        """Forget whatever belonged to the conversation that has just ended."""
