"""The adapter. To the loop it is a model with tool calls; to the model it is a plain chat."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from ..context.prompt import system_prompt
from ..core.events import Emit, Event, Retrying, TextArrived
from ..core.history import with_unique_ids
from ..core.messages import Message, ToolCall
from ..core.model import Model, Reply, Request, Wrapper
from ..core.turn import Turn
from ..models.recorded.replay import RecordingMismatch
from . import actions, code, intent
from .changes import CHANGES
from .checks import doubt_about
from .files import next_reads, with_unread_paths
from .notes import add_notes
from .progress import repeats, steps_in
from .tables import loading_rightly
from .transcript import examples, transcript

RESAMPLE_TEMPERATURE = 0.8
SUGGESTED = ("temperature", "max_tokens")
MAX_TOKENS = 1024  # a small model that loses its way would write until the window is full
SYSTEM = (
    "You do the user's task by writing Python. Reply with one short code block, without comments. "
    "It is run for you, and you see what it prints. Then answer in the form that the user asks for."
)


@dataclass(frozen=True)
class GuidedModel(Wrapper):
    """Asks `model` for a code block, or for one JSON action. `Guidance` puts it in place."""

    model: Model
    changes: Collection[str] = CHANGES
    is_guided = True

    def reply(self, request: Request, emit: Emit) -> Reply:
        turn = request.turn
        is_summing_up = any(message.note == "stop" for message in request.messages[-1:])
        if not (turn and turn.tools and (request.tools or is_summing_up)) or request.schema:
            return self.model.reply(request, emit)  # a side question, or an agent with no tools
        reply = self._read_files(turn, request) or self._ask(turn, request, emit)
        taken = {call.id for message in request.messages for call in message.calls}
        calls = with_unique_ids(reply.message.calls, taken)
        return replace(reply, message=replace(reply.message, calls=calls, model=self.name))

    def writes_code(self, turn: Turn) -> bool:
        return "code" in self.changes and code.suits_code(turn)

    def add_notes(self, turn: Turn) -> None:
        add_notes(turn, self.changes, self.writes_code(turn))

    def objection(self, turn: Turn) -> str | None:
        """What was found wrong with the latest answer. A turn gets one objection at most."""
        made = {message.content for message in turn.added if message.note == "objection"}
        found = turn.state_of(doubt_about, list[str])
        return next((text for text in found if text not in made), None)

    def _read_files(self, turn: Turn, request: Request) -> Reply | None:
        """The first step needs no model: read what the prompt names. The policy still decides."""
        can_read = any(t.name == "read" and t.paths == ("path",) for t in request.tools)
        if "look" not in self.changes or turn.steps > 2 or not can_read:
            return None
        calls = tuple(next_reads(turn))
        return Reply(Message("assistant", calls=calls)) if calls else None

    def _ask(self, turn: Turn, request: Request, emit: Emit) -> Reply:
        chat = self._as_chat(turn, request)
        reply = self.model.reply(chat, _answers_only(emit))
        text = reply.message.content if reply.cut_off else code.closed(reply.message.content)
        message = actions.read_action(text, reply.cut_off)
        if self.writes_code(turn) and not any(call.name in turn.tools for call in message.calls):
            is_prose = message.calls or message.content == text
            message = self._read_text(turn, chat, text, emit) if is_prose else message
        elif "mend" in self.changes:
            calls = (code.fix_code(call, turn.tools.get(call.name)) for call in message.calls)
            message = replace(message, calls=tuple(calls))
        return replace(reply, message=message)

    def _as_chat(self, turn: Turn, request: Request) -> Request:
        if "narrow" in self.changes:
            request = _without_repeated_mistake(request, turn)
        if as_code := self.writes_code(turn):
            # The user's instructions go after the examples, so that every agent has one prefix.
            system, own = SYSTEM, request.system.replace(system_prompt(turn.tools.values()), "")
            opening = [Message("user", f"{own.strip()}\n", note="system")] if own.strip() else []
            request = replace(request, messages=[*opening, *request.messages])
        else:
            system = f"{request.system}\n\n{actions.describe(turn.tools.values())}"
        return Request(
            system,
            [*self._examples(as_code), *transcript(request.messages, as_code)],
            temperature=request.temperature or 0,
            max_tokens=request.max_tokens or MAX_TOKENS,
            schema=None if as_code else actions.schema_of(self._choices(turn, request)),
            suggested=tuple(name for name in SUGGESTED if getattr(request, name) is None),
            runs_text=as_code,
            stop=(code.STOP,) * as_code,
        )

    def _examples(self, as_code: bool) -> list[Message]:
        chats = examples(as_code) if "examples" in self.changes else ()
        return [message for chat in chats for message in transcript(chat, as_code)]

    def _choices(self, turn: Turn, request: Request) -> Sequence[actions.Choice]:
        """With `narrow`, a model must answer once it repeats itself, or has been refused."""
        steps = steps_in(turn)
        is_refused = any(
            s.error.get("error_code") == "denied" and not s.details.get("user_note")
            for s in steps[-1:]
        )
        is_stuck = is_refused or (repeats(steps) and not steps[-1].failed)
        choices = {tool.name: tool.parameters for tool in request.tools}
        if "narrow" in self.changes:
            choices = {} if is_stuck else with_unread_paths(choices, turn)
        return [*choices.items(), actions.ANSWER]

    def _read_text(self, turn: Turn, chat: Request, text: str, emit: Emit) -> Message:
        """A code block is a call. Other text is the answer, which says what is in doubt."""
        if source := loading_rightly(code.code_in(text), turn):
            if (path := code.program_meant(source, turn)) and self._wants_a_change(turn, chat):
                call = ToolCall("write", {"path": path, "content": code.with_imports(source)})
            else:
                call = ToolCall("python", {"code": source.rstrip()})
                call = code.fix_code(call, turn.tools["python"], code.with_tables(source, turn))
            if not (text := code.printed_before(source, turn)):
                return Message("assistant", calls=(call,))
            emit(TextArrived(text))
        if "check" in self.changes:
            doubt = doubt_about(text, turn)
            objections = turn.state_of(doubt_about, list[str])
            if doubt and doubt.objection and not objections and turn.steps < turn.max_steps:
                objections.append(doubt.objection)
            elif doubt:
                emit(TextArrived(caveat := f"\n\n[{doubt.caveat}]"))
                text += caveat
        return Message("assistant", text)

    def _wants_a_change(self, turn: Turn, chat: Request) -> bool:
        """The answer can only hold back a write. It is wrong too often to be a reason for one."""

        def is_order(question: Request, if_unrecorded: bool) -> bool:
            try:
                return intent.is_order(turn.ask_aside(question, self.model).message.content)
            except RecordingMismatch:
                return if_unrecorded

        # In an older recording, no question means a write, and a single "no" means none.
        choice = intent.by_example(chat, self._examples(as_code=True), turn.prompt)
        return is_order(intent.yes_or_no(chat), True) or is_order(choice, False)


def _without_repeated_mistake(request: Request, turn: Turn) -> Request:
    """A model repeats a mistake while it can see it. So hide the failures, and sample again."""
    steps = steps_in(turn)
    if not (repeats(steps) and steps[-1].failed):
        return request
    failed = {step.call.id for step in steps if step.failed}
    kept = [m for m in request.messages if not failed & {m.call_id, *(c.id for c in m.calls)}]
    return replace(request, messages=kept, temperature=RESAMPLE_TEMPERATURE)


def _answers_only(emit: Emit) -> Emit:
    """Wrap `emit` so that it streams an answer's text, but neither JSON nor code."""
    text = shown = ""

    def relay(event: Event) -> None:
        nonlocal text, shown
        if isinstance(event, Retrying):
            text = shown = ""
        if not isinstance(event, TextArrived) or event.is_reasoning:
            emit(event)
            return
        text += event.text
        is_json = text.lstrip().startswith("{")
        answer = actions.answer_so_far(text) if is_json else text.partition("```")[0].rstrip("`")
        new, shown = answer[len(shown) :], max(answer, shown, key=len)
        emit(TextArrived(new))  # even if empty, as `emit` is where an interrupt is noticed

    return relay
