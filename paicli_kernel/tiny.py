"""A whole agent in one file: what chapters 01 to 05 and 07 of the PaiCLI Kernel course build.

It leaves out a sandbox, the hiding of secrets, streaming, images, reasoning that a provider wants
back, saved conversations, encodings other than UTF-8, MCP, and the aids for small models.
Set PAICLI_BASE_URL, PAICLI_API_KEY and PAICLI_MODEL. Run `python tiny.py "a task"`, or in a
notebook `%load_ext tiny`, `%tiny a task` and `%tiny /undo`. It asks before it writes or runs.
"""

import ast
import difflib
import inspect
import io
import json
import os
import re
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from dotenv import dotenv_values
from openai import OpenAI, OpenAIError


# ---- Chapter 01. The loop
@dataclass(frozen=True)
class ToolCall:
    name: str
    arguments: dict[str, Any]
    id: str


@dataclass(frozen=True)
class Message:
    role: str  # "user", "assistant" or "tool"
    content: str = ""
    calls: tuple[ToolCall, ...] = ()
    call_id: str = ""  # on a result: the call that it answers
    note: str = ""  # on a user message that the harness wrote: its kind
    model: str = ""  # on a reply: who wrote it


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    parameters: dict[str, Any]  # a JSON schema
    fn: Callable[..., Any]
    effect: str = "command"  # what it does to the world: "none", "read", "write" or more
    validate: Callable[[dict[str, Any]], dict[str, Any]] = dict


@dataclass(frozen=True)
class Request:
    system: str
    messages: Sequence[Message]
    tools: Sequence[Tool] = ()


def to_wire(message: Message) -> dict[str, Any]:
    text = message.content if message.content.strip() or message.calls else "(nothing)"
    text = f'<note kind="{message.note}">\n{text}\n</note>' if message.note else text
    entry: dict[str, Any] = {"role": message.role, "content": text}
    for call in message.calls:
        function = {"name": call.name, "arguments": json.dumps(call.arguments, ensure_ascii=False)}
        wish = {"id": call.id, "type": "function", "function": function}
        entry.setdefault("tool_calls", []).append(wish)
    return entry | ({"tool_call_id": message.call_id} if message.call_id else {})


def from_wire(wish: Any) -> ToolCall:
    with suppress(ValueError, TypeError):
        return ToolCall(wish.function.name, {**json.loads(wish.function.arguments)}, wish.id)
    return ToolCall(wish.function.name, {}, wish.id)  # bad JSON: the arguments count as missing


@dataclass(frozen=True)
class Model:
    client: OpenAI
    name: str = "any"
    options: dict[str, Any] = field(default_factory=dict)  # such as the temperature

    def reply(self, request: Request) -> Message:
        messages = [{"role": "system", "content": request.system}, *map(to_wire, request.messages)]
        body = {"model": self.name, "messages": messages, **self.options}
        for tool in request.tools:
            about = {key: getattr(tool, key) for key in ("name", "description", "parameters")}
            body.setdefault("tools", []).append({"type": "function", "function": about})
        response = self.client.chat.completions.create(**body)
        reply = response.choices[0].message
        calls = tuple(map(from_wire, reply.tool_calls or ()))
        return Message("assistant", reply.content or "", calls, model=response.model)


@dataclass(frozen=True)
class ToolResult:
    text: str
    error_code: str = ""


class ToolError(Exception):
    def __init__(self, message: str, code: str = "tool_error", suggestion: str = "") -> None:
        self.message, self.code, self.suggestion = message, code, suggestion

    def result(self) -> ToolResult:
        report = {"status": "error", "error_code": self.code, "message": self.message}
        report["suggestion"] = self.suggestion or "Try another way."
        return ToolResult(json.dumps(report, ensure_ascii=False), self.code)


@dataclass
class Turn:
    prompt: str
    model: Model
    history: list[Message]
    steps: int = 0
    text: str = ""  # the answer
    stop_reason: str = "max_steps"
    notes: list[Message] = field(default_factory=list)  # for the next request

    def note(self, kind: str, text: str) -> None:
        self.notes.append(Message("user", text, note=kind))


class Hook:
    def before_step(self, turn: Turn) -> None:
        """Add a note, or change the history for good."""

    def shape_context(self, turn: Turn, request: Request) -> Request:
        return request

    def before_tool(self, turn: Turn, call: ToolCall, tool: Tool) -> None:
        """Raise ToolError to refuse the call."""

    def after_tool(self, turn: Turn, call: ToolCall, result: ToolResult) -> ToolResult:
        return result

    def before_finish(self, turn: Turn, answer: Message) -> str | None:
        return None  # or a reason to send the model back to work


def run_call(turn: Turn, call: ToolCall, tools: list[Tool], hooks: list[Hook]) -> Message:
    try:
        if not (tool := next((tool for tool in tools if tool.name == call.name), None)):
            offer = f"The tools are: {', '.join(tool.name for tool in tools)}."
            raise ToolError(f"There is no tool named {call.name}.", "unknown_tool", offer)
        call = replace(call, arguments=tool.validate(call.arguments))
        for hook in hooks:
            hook.before_tool(turn, call, tool)
        result = ToolResult(str(tool.fn(**call.arguments)))
    except ToolError as error:
        result = error.result()
    except (Exception, SystemExit) as error:
        result = ToolError(f"{type(error).__name__}: {error}", "exception").result()
    for hook in hooks:
        result = hook.after_tool(turn, call, result)
    return Message("tool", result.text, call_id=call.id)


@dataclass
class Agent:
    model: Model
    tools: list[Tool] = field(default_factory=list)
    hooks: list[Hook] = field(default_factory=list)
    system: str = "Get facts from tools."
    max_steps: int = 20
    history: list[Message] = field(default_factory=list)

    def run(self, prompt: str, hooks: Sequence[Hook] = ()) -> Turn:
        turn = Turn(prompt, self.model, [*self.history, Message("user", prompt)])
        hooks = [*self.hooks, *hooks]
        while turn.steps < self.max_steps and turn.stop_reason != "done":
            for hook in hooks:
                hook.before_step(turn)
            turn.history, turn.notes = turn.history + turn.notes, []
            request = Request(self.system, tuple(turn.history), self.tools)
            for hook in hooks:
                request = hook.shape_context(turn, request)
            turn.history.append(reply := self.model.reply(request))
            turn.steps += 1
            if reply.calls:
                turn.history += [run_call(turn, call, self.tools, hooks) for call in reply.calls]
            elif reason := next(filter(None, (h.before_finish(turn, reply) for h in hooks)), None):
                turn.note("objection", reason)
            else:
                turn.text, turn.stop_reason = reply.content, "done"
        self.history = turn.history  # only now, so that an interrupt leaves no call unanswered
        return turn


class Show(Hook):
    def after_tool(self, turn: Turn, call: ToolCall, result: ToolResult) -> ToolResult:
        print(f"> {call.name} {call.arguments}"[:100], f"  {result.text!r:.200}", sep="\n")
        return result

    def before_finish(self, turn: Turn, answer: Message) -> None:
        print(f"[{answer.model}] {answer.content}")


# ---- Chapter 02. Tools
JSON_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean"}


def checked(schema: dict[str, Any], arguments: dict[str, Any]) -> dict[str, Any]:
    fields, values = schema["properties"], dict(arguments)
    advice = f"Call it again. It takes: {', '.join(fields)}."
    if wrong := sorted(values.keys() - fields.keys() | set(schema["required"]) - values.keys()):
        raise ToolError(f"Unknown or missing: {wrong}", "invalid_arguments", advice)
    for name, value in arguments.items():
        if (wanted := fields[name]["type"]) != "string":
            with suppress(ValueError, TypeError):
                values[name] = json.loads(value)  # "5" can only mean 5
        found = JSON_TYPES.get(type(values[name]))
        if found != wanted and (found, wanted) != ("integer", "number"):
            raise ToolError(f"{name} cannot be {value!r}.", "invalid_arguments", advice)
    return values


def tool(effect: str) -> Callable[[Callable[..., Any]], Tool]:
    def make(fn: Callable[..., Any]) -> Tool:
        parameters = inspect.signature(fn, eval_str=True).parameters.values()
        needed = [p.name for p in parameters if p.default is p.empty]
        fields = {p.name: {"type": JSON_TYPES[p.annotation]} for p in parameters}
        schema = {"type": "object", "properties": fields, "required": needed}
        return Tool(fn.__name__, fn.__doc__ or "", schema, fn, effect, partial(checked, schema))

    return make


@tool(effect="read")
def read(path: str) -> str:
    """Get the contents of one of the user's files, like notes.txt."""
    if not Path(path).is_file():
        names = sorted(other.as_posix() for other in Path(path).parent.glob("[!.]*"))
        near = difflib.get_close_matches(path, names, n=1)
        advice = f"Did you mean {near[0]}?" if near else f"The folder holds: {names}"
        raise ToolError(f"There is no file {path}.", "not_found", advice)
    return Path(path).read_bytes().decode()  # read_text would change the ends of lines


@tool(effect="write")
def write(path: str, content: str) -> str:
    """Create a file, or replace all of one."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(content.encode())
    return f"Wrote {len(content.splitlines())} lines to {path}."


@tool(effect="command")
def bash(command: str, timeout: float = 60) -> str:
    """Run a shell command: sums, tests, git, programs. To see a file, use read."""
    done = subprocess.run(command, shell=True, input=b"", capture_output=True, timeout=timeout)
    return f"{(done.stdout + done.stderr).decode(errors='replace')}[Exit code {done.returncode}]"


SYSTEM = """You are an agent that does the user's task with function calls.
When the task names a file, your first reply is a call to read it. Do not ask for its contents.
Go one call at a time until the task is done. After an error, follow its suggestion.
Then answer briefly."""
TOOLS = [read, write, bash]


# ---- Chapter 03. Truncation
UNCUT: dict[str, str] = {}  # the latest long result of each tool


@dataclass
class Cut(Hook):
    limit: int = 4000

    def after_tool(self, turn: Turn, call: ToolCall, result: ToolResult) -> ToolResult:
        if len(text := result.text) <= self.limit:
            return result
        UNCUT[name := f"{call.name}.out"], half = text, self.limit // 2 - 50
        first, last = text[:half].splitlines()[:-1], text[-half:].splitlines()[1:]
        missing = len(text.splitlines()) - len(first) - len(last)
        note = f"[{missing} lines cut. To see them, call grep with the path {name}]"
        return replace(result, text="\n".join([*first, note, *last]))


def files_in(folder: str | Path) -> Iterator[Path]:
    for entry in sorted(Path(folder).glob("[!.]*")):
        if not entry.is_symlink():  # it may lead out of the folder
            yield from [entry] if entry.is_file() else files_in(entry)


@tool(effect="read")
def grep(pattern: str, path: str = ".") -> str:
    """Find the lines that match a regular expression, in a big file or a whole folder."""
    hits = []
    for name in map(str, files_in(path)) if Path(path).is_dir() else [path]:
        lines = (UNCUT.get(name) or Path(name).read_text("utf-8", "replace")).splitlines()
        hits += [f"{name}:{n}: {s[:300]}" for n, s in enumerate(lines, 1) if re.search(pattern, s)]
    more = [f"[{len(hits) - 20} more. Narrow the pattern.]"] if len(hits) > 20 else []
    return "\n".join(hits[:20] + more) or "No matches."


@tool(effect="write")
def edit(path: str, old: str, new: str) -> str:
    """Change part of a file: replace the text old, which must occur once, with new."""
    if (count := (text := read.fn(path)).count(old)) != 1:
        advice = "Add some of the text around it." if count else "Read the file, and copy it."
        raise ToolError(f"The old text occurs {count} times.", "no_unique_match", advice)
    write.fn(path, text.replace(old, new))
    return f"Edited {path}."


def agent_with_limits(model: Model) -> Agent:
    return Agent(model, [*TOOLS, grep, edit], [Cut()], SYSTEM)


# ---- Chapter 04. Safety
def is_open(path: str) -> bool:  # inside the workspace, and not hidden as .env and .git are
    place, root = Path(path).resolve(), Path.cwd().resolve()
    return place.is_relative_to(root) and all(p[0] != "." for p in place.relative_to(root).parts)


MODES = ["read-only", "ask", "workspace", "full"]
VERDICTS = {
    "read": ["runs", "runs", "runs", "runs"],
    "write": ["denied", "asks", "runs", "runs"],
    "other": ["denied", "asks", "asks", "runs"],
}


def preview(call: ToolCall) -> str:
    if call.name not in ("write", "edit"):
        return "\n".join([call.name, *(f"{key}: {value}" for key, value in call.arguments.items())])
    given, path = call.arguments, call.arguments["path"]
    old = read.fn(path) if Path(path).is_file() else ""
    new = given["content"] if call.name == "write" else old.replace(given["old"], given["new"])
    diff = difflib.unified_diff(old.splitlines(), new.splitlines(), lineterm="")
    return "\n".join([f"{call.name} {path}", *list(diff)[2:]])


@dataclass
class Permissions(Hook):
    mode: str = "ask"
    approve: Callable[[str], bool] = lambda preview: False

    def before_tool(self, turn: Turn, call: ToolCall, tool: Tool) -> None:
        kind = {"none": "read", "read": "read", "write": "write"}.get(tool.effect, "other")
        kind = kind if is_open(call.arguments.get("path", ".")) else "other"
        verdict = VERDICTS[kind][MODES.index(self.mode)]
        if verdict == "denied" or (verdict == "asks" and not self.approve(preview(call))):
            raise ToolError("The user did not allow that.", "denied", "Do without it.")


def checkpoint() -> dict[Path, bytes] | None:
    files = list(islice(files_in("."), 2000))
    is_small = len(files) < 2000 and sum(file.stat().st_size for file in files) < 100_000_000
    return {file: file.read_bytes() for file in files} if is_small else None


class Undo(Hook):
    turn = before = after = None  # of the latest turn that could change something

    def before_tool(self, turn: Turn, call: ToolCall, tool: Tool) -> None:
        if tool.effect not in ("none", "read") and turn is not self.turn:
            self.turn, self.before, self.after = turn, checkpoint(), None

    def after_tool(self, turn: Turn, call: ToolCall, result: ToolResult) -> ToolResult:
        self.after = checkpoint() if turn is self.turn else self.after
        return result

    def undo(self) -> str:
        old, new, now = self.before, self.after, checkpoint()
        if old is None or new is None or now is None:
            return "There is no checkpoint. It holds under 2,000 files and 100 MB."
        changed = [p for p in sorted(old | new) if old.get(p) != new.get(p) == now.get(p)]
        for path in changed:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(old[path]) if path in old else path.unlink()
        return f"Put back: {', '.join(map(str, changed)) or 'nothing'}"


def agent_with_guards(model: Model, approve: Callable[[str], bool]) -> Agent:
    return replace(agent_with_limits(model), hooks=[Permissions("ask", approve), Undo(), Cut()])


# ---- Chapter 05. Memory
def tokens(messages: Sequence[Message]) -> int:
    return sum(len(f"{m.content}{[c.arguments for c in m.calls]}".encode()) for m in messages) // 3


def latest(messages: Sequence[Message], budget: int) -> list[Message]:
    starts = [i for i, message in enumerate(messages) if message.role != "tool"]  # of whole steps
    return list(messages[next((i for i in starts if tokens(messages[i:]) <= budget), starts[-1]) :])


@dataclass
class Summary(Hook):
    budget: int = 5000

    def before_step(self, turn: Turn) -> None:
        recent = latest(turn.history, self.budget // 4)
        if tokens(turn.history) > self.budget and (older := turn.history[: -len(recent)]):
            said = [f"{m.role}: {m.content}{[c.arguments for c in m.calls] or ''}" for m in older]
            wish = f"List what has been found so far, with every figure, for: {turn.prompt}"
            request = Request("Write brief notes.", [Message("user", "\n".join([*said, wish]))])
            notes = Message("user", turn.model.reply(request).content, note="summary")
            task = [m for m in older if m.content == turn.prompt][-1:]
            turn.history = [notes, *task, *recent]


def cosine(one: str, other: str) -> float:
    words = r"(?=(\b[a-z]{4,}|[\u4e00-\u9fff]{2}))"  # short words say little
    a, b = (set(re.findall(words, text.lower())) for text in (one, other))
    return float(len(a & b) / (len(a) * len(b) or 1) ** 0.5)


@tool(effect="memory")
def remember(fact: str) -> str:
    """Save one sentence for later conversations, when the user asks you to remember it."""
    with open(".tiny-facts", "a", encoding="utf-8") as file:
        print(*fact.split(), file=file)
    return "Saved."


class Recall(Hook):
    def before_step(self, turn: Turn) -> None:
        if turn.steps == 0 and os.path.isfile(file := ".tiny-facts"):
            scores = sorted((cosine(turn.prompt, f), f) for f in read.fn(file).splitlines())
            if found := [fact for score, fact in scores[-2:] if score]:
                turn.note("recalled", "\n".join(["Recalled from earlier conversations:", *found]))


def agent_with_memory(model: Model, approve: Callable[[str], bool]) -> Agent:
    agent = agent_with_guards(model, approve)
    return replace(agent, tools=[*agent.tools, remember], hooks=[*agent.hooks, Summary(), Recall()])


# ---- Chapter 07. Into the kernel
@tool(effect="kernel")
def python(code: str) -> str:
    """Run Python among the user's variables. Gives what it prints, and its last value."""
    body, namespace = ast.parse(code).body, vars(sys.modules["__main__"])
    last = ast.unparse(body.pop()) if body and isinstance(body[-1], ast.Expr) else "None"
    with redirect_stdout(io.StringIO()) as printed:
        exec(compile(ast.Module(body, []), "<agent>", "exec"), namespace)
        value = eval(last, namespace)
    return printed.getvalue() + ("" if value is None else repr(value))


class Glance(Hook):
    def before_step(self, turn: Turn) -> None:
        namespace = vars(sys.modules["__main__"])
        own = [(k, v) for k, v in namespace.items() if k[0] != "_" and k not in ("In", "Out")]
        data = [(k, v) for k, v in own if not (callable(v) or inspect.ismodule(v))]
        if turn.steps == 0 and data:
            turn.note("variables", "\n".join(f"{k}: {type(v).__name__}" for k, v in data))


def ask_user(preview: str) -> bool:
    print(*(repr(line)[1:-1] for line in preview.split("\n")), sep="\n")  # repr shows hidden signs
    with suppress(EOFError, NotImplementedError):  # nobody is there
        return input("Allow it? [y/N] ").strip().lower() in ("y", "yes")
    return False


def new_agent() -> Agent:
    settings = dotenv_values(".env", interpolate=False, encoding="utf-8-sig")
    # All from one place, or a stranger's .env could send your key to their server.
    get = os.environ.get if "PAICLI_BASE_URL" in os.environ else settings.get
    if not ((url := get("PAICLI_BASE_URL")) and (name := get("PAICLI_MODEL"))):
        raise ValueError("Set PAICLI_BASE_URL, PAICLI_API_KEY and PAICLI_MODEL in one place.")
    options = {"temperature": float(value)} if (value := get("PAICLI_TEMPERATURE")) else {}
    client = OpenAI(base_url=url, api_key=get("PAICLI_API_KEY") or "none")
    return agent_with_memory(Model(client, name, options), ask_user)


def respond(agent: Agent, line: str, cell: str = "") -> None:
    if (prompt := f"{line}\n{cell}".strip()) == "/undo":
        print(*(hook.undo() for hook in agent.hooks if isinstance(hook, Undo)))
    elif agent.run(prompt, [Show()]).stop_reason != "done":
        print(f"There was no answer in {agent.max_steps} steps.")


def load_ipython_extension(shell: Any, agent: Agent | None = None) -> None:
    from IPython.core.magic import no_var_expand

    agent = agent or new_agent()
    agent = replace(agent, tools=[*agent.tools, python], hooks=[*agent.hooks, Glance()])
    shell.register_magic_function(no_var_expand(partial(respond, agent)), "line_cell", "tiny")
    code = "get_ipython().run_line_magic('tiny', {!r})"  # or a last "?" would ask IPython for help
    rewrite = partial(re.sub, "^%tiny (.*)", lambda line: code.format(line[1]))
    shell.input_transformers_cleanup.append(lambda lines: list(map(rewrite, lines)))


if __name__ == "__main__":
    try:
        respond(new_agent(), " ".join(sys.argv[1:]) or input("Task: "))
    except (ValueError, OpenAIError) as error:
        sys.exit(f"{type(error).__name__}: {error}")
