"""A stand-in for an Ollama server, on loopback."""

import hashlib
import json
import re
import threading
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SYNONYMS = {"postage": "shipping", "rebate": "discount"}
CHATML = """\
{{- range $i, $_ := .Messages }}{{- $last := eq (len (slice $.Messages $i)) 1 -}}
<|im_start|>{{ .Role }}
{{ .Content }}{{ if not $last }}<|im_end|>
{{ else if ne .Role "assistant" }}<|im_end|>
<|im_start|>assistant
{{ end }}{{- end }}"""


@dataclass
class FakeModel:
    name: str = "coder:1.5b"
    parameters: int = 1_500_000_000
    capabilities: tuple = ("completion",)
    template: str = CHATML
    window: int = 8192
    size: int = 1_000_000_000
    info: dict = field(default_factory=dict)  # more `model_info`
    listed: dict = field(default_factory=dict)  # more fields for /api/tags
    shown: dict = field(default_factory=dict)  # more fields for /api/show
    dimension: int = 256

    def embed(self, text):
        """A bag of words, in which a few synonyms fall together."""
        vector = [0.001] * self.dimension
        for word in re.findall("[a-z]{3,}", text.lower()):
            vector[zlib.crc32(SYNONYMS.get(word, word).encode()) % self.dimension] += 1
        return vector

    @property
    def details(self):
        return {"family": "llama", "parameter_size": f"{self.parameters / 1e9:g}B"}

    def listing(self):
        digest = hashlib.sha256(self.name.encode()).hexdigest()
        entry = {"name": self.name, "model": self.name, "digest": digest, "size": self.size}
        return entry | {"details": self.details} | self.listed

    def show(self, verbose):
        info = {
            "general.architecture": "llama",
            "general.parameter_count": self.parameters,
            "llama.context_length": self.window,
        } | {
            key: value if verbose or not isinstance(value, list) else None for key, value in self.info.items()
        }
        shown = {"template": self.template, "capabilities": self.capabilities, "details": self.details}
        return shown | {"model_info": info} | self.shown


def piece(content="", **message):
    return {"message": {"role": "assistant", "content": content, **message}, "done": False}


def done(**fields):
    return piece() | {"done": True, "done_reason": "stop"} | fields


class FakeOllama:
    """`respond(request)` answers each chat request, on that request's own thread, with one of:

    - a str: the new text, streamed word by word. As with Ollama, it *continues* any prefill;
    - a dict with `error`, and optionally `status`: an HTTP error;
    - any other dict: `content`, `thinking`, `tool_calls`, and fields of the last line such as `done_reason`;
    - a list or generator: the stream's exact lines (see `piece` and `done`; bytes are sent as they are).
    """

    def __init__(self, respond=lambda request: "OK", models=None):
        self.respond = respond
        self.models = [FakeModel()] if models is None else list(models)
        self.requests = []  # the body of each chat request
        self.embedded = []  # each text that was embedded
        self.calls = []  # (path, body, headers) of every request
        self.running = []  # what /api/ps lists
        self.overrides = {}  # path to (status, body)
        self.hung_up = threading.Event()  # a client left in the middle of a stream
        self.closing = threading.Event()  # for a `respond` that wants to hang

    def __enter__(self):
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.fake = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()

    def answer(self, path, body):
        """The status, and a document or an iterator of lines."""
        if path in self.overrides:
            return self.overrides[path]
        name = body.get("model", "")
        model = next((model for model in self.models if model.name in (name, f"{name}:latest")), None)
        match path:
            case "/api/tags":
                return 200, {"models": [model.listing() for model in self.models]}
            case "/api/ps":
                return 200, {"models": self.running}
            case "/api/version":
                return 200, {"version": "0.24.0"}
            case "/api/show" if model:
                return 200, model.show(body.get("verbose"))
            case "/api/chat" if model:
                self.requests.append(body)
                return _chat(body, self.respond(body))
            case "/api/embed" if model:
                if any(len(text) > 4 * model.window for text in body["input"]):
                    return 400, {"error": "the input length exceeds the context length"}
                self.embedded += body["input"]
                return 200, {"embeddings": [model.embed(text) for text in body["input"]]}
            case "/api/show" | "/api/chat" | "/api/embed":
                return 404, {"error": f"model '{name}' not found"}
        return 404, b"404 page not found"


def _chat(request, reply):
    if isinstance(reply, str):
        reply = {"content": reply}
    if not isinstance(reply, dict):
        return 200, iter(reply)
    if "error" in reply:
        return reply.get("status", 500), {"error": reply["error"]}
    last = dict(reply)
    lines = [piece(**{key: last.pop(key)}) for key in ("thinking", "tool_calls") if key in last]
    lines += [piece(word) for word in re.findall(r"\s+|\S+", last.pop("content", ""))]
    read = sum(len(message["content"]) // 4 + 5 for message in request["messages"])
    return 200, iter([*lines, done(prompt_eval_count=read, eval_count=len(lines)) | last])


class _Server(ThreadingHTTPServer):
    request_queue_size = 64


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        fake = self.server.fake
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        fake.calls.append((self.path, body, dict(self.headers)))
        status, answer = fake.answer(self.path, body)
        try:
            self.send_response(status)
            self.end_headers()
            for line in answer if isinstance(answer, Iterator) else [answer]:
                data = line if isinstance(line, bytes) else json.dumps(line, ensure_ascii=False).encode()
                self.wfile.write(data + b"\n")
        except ConnectionError:
            fake.hung_up.set()

    do_GET = do_POST

    def log_message(self, *arguments):
        pass
