"""Stand-ins for servers of the OpenAI protocol, each with the habits that its source or docs show."""

import json
import re
from typing import ClassVar

from tests.support.fake_ollama import FakeModel, FakeOllama

CODER = FakeModel("acme/Coder-30B-A3B", 30_000_000_000, ("completion", "tools"), window=65536)


def event(data):
    return b"data: " + (data if isinstance(data, bytes) else json.dumps(data).encode()) + b"\n"


def delta(finish_reason=None, **fields):
    return event({"choices": [{"index": 0, "delta": fields, "finish_reason": finish_reason}]})


def usage(prompt_tokens, completion_tokens):
    counts = {"prompt_tokens": prompt_tokens, "completion_tokens": completion_tokens}
    return event({"choices": [], "usage": counts})


def tokens_of(text):
    return re.findall(r"\s*\S+|\s+", text)


class FakeOpenAI(FakeOllama):
    """A server that ruchat does not know. `respond(request)` gives one of:

    - a str, or a dict with `content`, `thinking` and `calls` (pairs of a name and arguments);
    - a tuple: an HTTP status and its document;
    - a list: the stream's exact lines (see `event`, `delta` and `usage`).
    """

    card: ClassVar = {"owned_by": "someone"}
    thinking_field = "reasoning_content"
    key = ""

    def __init__(self, respond=lambda request: "OK", models=(CODER,)):
        super().__init__(respond, models)

    def __enter__(self):
        super().__enter__()
        self.url += "/v1"
        return self

    def answer(self, path, body):
        given = self.calls[-1][2].get("Authorization", "")
        if self.key and given != f"Bearer {self.key}":
            return 401, {"error": {"message": f"{given} is not valid"}}
        if path in self.overrides:
            return self.overrides[path]
        model = next((each for each in self.models if each.name == body.get("model")), None)
        if path == "/v1/models":
            return 200, {"data": [self.listing(each) for each in self.models]}
        if path == "/v1/chat/completions":
            self.requests.append(body)
            if model is None:
                return 404, {"error": {"message": f"The model `{body['model']}` does not exist."}}
            return self.refusal(body, model) or self.chat(body, model)
        if path == "/v1/embeddings" and model and "embedding" in model.capabilities:
            if any(len(tokens_of(text)) > model.window for text in body["input"]):
                return 400, {"error": {"message": f"This model's maximum context length is {model.window}"}}
            vectors = [{"index": n, "embedding": model.embed(text)} for n, text in enumerate(body["input"])]
            return 200, {"data": vectors[::-1]}
        return self.other(path)

    def listing(self, model):
        return {"id": model.name, **self.card}

    def other(self, path):
        return 404, {"detail": "Not Found"}

    def refusal(self, request, model):
        return None

    def read(self, request):
        return sum(len(tokens_of(each["content"])) + 5 for each in request["messages"])

    def written(self, request):
        return self.respond(request)

    def chat(self, request, model):
        reply = self.written(request)
        if isinstance(reply, tuple | list):
            return reply if isinstance(reply, tuple) else (200, iter(reply))
        reply = {"content": reply} if isinstance(reply, str) else reply
        content = reply.get("content", "")
        for stop in request.get("stop", ()):
            content = content.partition(stop)[0]
        lines = [delta(**{self.thinking_field: each}) for each in tokens_of(reply.get("thinking", ""))]
        lines += [delta(content=each) for each in tokens_of(content)]
        for index, (name, arguments) in enumerate(reply.get("calls", ())):
            id = f"call-{len(self.requests)}-{index}"
            parts = [{"id": id, "function": {"name": name}}]
            parts += [{"function": {"arguments": each}} for each in tokens_of(json.dumps(arguments))]
            lines += [delta(tool_calls=[{"index": index, **part}]) for part in parts]
        kept = lines[: request.get("max_tokens", model.window - self.read(request))]
        reason = "length" if kept != lines else "tool_calls" if reply.get("calls") else "stop"
        counts = [usage(self.read(request), len(kept))] * ("stream_options" in request)
        return 200, iter(
            [b": waiting\n", delta(role="assistant"), *kept, delta(reason), *counts, event(b"[DONE]")]
        )


class FakeStudio(FakeOpenAI):
    card: ClassVar = {"owned_by": "organization_owner"}
    is_loaded = True

    def other(self, path):
        if path != "/api/v1/models":
            return 200, {"error": f"Unexpected endpoint or method. (GET {path}). Returning 200 anyway"}
        return 200, {"models": [self.own_listing(each) for each in self.models]}

    def own_listing(self, model):
        embeds = "embedding" in model.capabilities
        abilities = {"trained_for_tool_use": "tools" in model.capabilities}
        if "thinking" in model.capabilities:
            abilities["reasoning"] = {"allowed_options": ["off", "on"], "default": "on"}
        instance = {"id": model.name, "config": {"context_length": model.window}}
        return {
            "type": "embedding" if embeds else "llm",
            "key": model.name,
            "size_bytes": model.size,
            "params_string": None if embeds else f"{model.parameters / 1e9:g}B",
            "loaded_instances": [instance] * (self.is_loaded or bool(self.requests)),
            "max_context_length": 262144,
            **({} if embeds else {"capabilities": abilities}),
        }

    def refusal(self, request, model):
        if request.get("response_format", {"type": "text"})["type"] not in ("json_schema", "text"):
            return 400, {"error": "'response_format.type' must be 'json_schema' or 'text'"}
        if self.read(request) > model.window:
            return 200, iter([delta("stop"), usage(self.read(request), 0), event(b"[DONE]")])
        return None

    def written(self, request):
        reply = self.respond(request)
        thinker = any(
            "thinking" in each.capabilities for each in self.models if each.name == request["model"]
        )
        return {"thinking": reply} if thinker and "response_format" in request else reply


class FakeVllm(FakeOpenAI):
    card: ClassVar = {"owned_by": "vllm"}
    thinking_field = "reasoning"
    has_tool_parser = True

    def listing(self, model):
        return super().listing(model) | {"max_model_len": model.window, "root": model.name} | model.listed

    def other(self, path):
        return (200, {"version": "0.23.1"}) if path == "/version" else super().other(path)

    def refusal(self, request, model):
        read, limit = self.read(request), request.get("max_tokens", 1)
        if request.get("continue_final_message") and request.get("add_generation_prompt", True):
            said = "Cannot set both `continue_final_message` and `add_generation_prompt` to True."
        elif request.get("tools") and not self.has_tool_parser:
            said = '"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set'
        elif read + limit > model.window:
            said = (
                f"This model's maximum context length is {model.window} tokens. However, you requested "
                f"{limit} output tokens and your prompt contains at least {read} input tokens."
            )
        else:
            return None
        return 400, {"error": {"message": said, "type": "BadRequestError", "code": 400}}

    def written(self, request):
        return self.respond(request if request.get("continue_final_message") else _closed(request))


class FakeMlx(FakeOpenAI):
    card: ClassVar = {}
    thinking_field = "reasoning"

    def chat(self, request, model):
        return super().chat({"max_tokens": 512} | request, model)

    def written(self, request):
        return self.respond(
            {key: value for key, value in _closed(request).items() if key != "response_format"}
        )


def _closed(request):
    """As the model sees it when the server ends a last assistant turn, and opens another."""
    return request | {"messages": [*request["messages"], {"role": "assistant", "content": ""}]}
