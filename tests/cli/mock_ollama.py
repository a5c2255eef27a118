"""A stand-in for Ollama: the server, and when run as a program, `serve` and `create`."""

import json
import os
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

PULL = [
    {"status": "pulling manifest"},
    {"status": "pulling a", "digest": "a", "total": 5_000_000},
    {"status": "pulling a", "digest": "a", "total": 5_000_000, "completed": 5_000_000},
    {"status": "pulling b", "digest": "b", "total": 200_000, "completed": 200_000},
    {"status": "success"},
]
CALL = {"index": 0, "id": "c", "function": {"name": "get_stock", "arguments": '{"item": "tea"}'}}


class MockOllama(ThreadingHTTPServer):
    def __init__(self, port=0):
        super().__init__(("127.0.0.1", port), Handler)
        self.models, self.paths = {}, []
        self.blob = ""
        self.pull, self.reply = PULL, {"tool_calls": [CALL]}

    def answer(self, path, body):
        self.paths.append(path)
        name = body.get("model", "")
        if path == "pull" and self.pull is PULL:
            self.models[name] = {}
        elif path == "create":
            inherited = self.models.get(body.get("from"), {}).get("parameters", {})
            self.models[name] = body | {"parameters": inherited | body.get("parameters", {})}
        elif path == "delete":
            del self.models[name]
            return []
        about = {"general.architecture": "x", "x.context_length": 20_000}
        is_mended = "smollm" in self.models.get(name, {}).get("weights", "")
        about["tokenizer.ggml.pre"] = "smollm" if is_mended else "default"
        own = self.models.get(name, {}).get("parameters", {})
        shown = {"model_info": about, "modelfile": f"# FROM {name}\nFROM {self.blob}\n"}
        shown["parameters"] = "\n".join(f"{key:30} {value}" for key, value in own.items())
        reply = self.reply
        if "response_format" in body:  # guided mode
            reply = {"content": '{"get_stock": {"item": "tea"}}'}
        return {
            "version": [{"version": "0.24.0"}],
            "tags": [{"models": [{"name": n + ":latest" * (":" not in n)} for n in self.models]}],
            "show": [shown],
            "ps": [{"models": []}],
            "pull": self.pull,
            "create": [{"status": "success"}],
            "completions": [{"choices": [{"delta": reply, "finish_reason": "stop"}]}],
        }[path]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        lines = map(json.dumps, self.server.answer(self.path.rpartition("/")[2], body))
        self.send_response(200)
        if self.path.startswith("/v1"):
            self.send_header("Content-Type", "text/event-stream")
            lines = [f"data: {line}\n" for line in [*lines, "[DONE]"]]
        self.end_headers()
        self.wfile.write("".join(f"{line}\n" for line in lines).encode())

    do_POST = do_DELETE = do_GET

    def log_message(self, *args):
        pass


if __name__ == "__main__":
    address = os.environ["OLLAMA_HOST"]
    print("\x1b[?25l\x1b[1Gconverting\x1b[K", file=sys.stderr)
    if os.environ.get("MOCK_FAILS"):
        sys.exit("Error: it went wrong")
    if sys.argv[1] == "serve":
        MockOllama(int(address.partition(":")[2])).serve_forever()
    source = Path(Path("Modelfile").read_text().removeprefix("FROM ").strip())
    weights = source / "model.safetensors" if source.is_dir() else source
    made = {"model": sys.argv[2], "weights": weights.read_text("latin-1")}
    build_opener(ProxyHandler({})).open(f"http://{address}/api/create", json.dumps(made).encode())
