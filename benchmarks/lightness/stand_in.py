"""One instant server for every harness. It speaks both of Ollama's protocols."""

import json
import time

from benchmarks.lightness.flow import CRITICS, GOAL
from ruchat.models.tokens import estimate_tokens
from tests.support.fake_ollama import FakeModel, FakeOllama

MODEL = FakeModel("stand-in:7b", 7_000_000_000, window=32_768)
PLAN = {"summary": "Return the sum.", "steps": [{"file": "calc.py", "symbol": "add", "action": "Add."}]}


class StandIn(FakeOllama):
    def __init__(self) -> None:
        super().__init__(self._reply, [MODEL])
        self.begin(objections=0)

    def begin(self, objections: int, refuses: bool = False) -> None:
        self.refuses = refuses
        self.objections, self.drafts, self.questions, self.tokens, self.first_asked = objections, 0, 0, 0, 0.0

    def answer(self, path, body):
        if path != "/v1/chat/completions":
            status, answer = super().answer(path, body)
            if path != "/api/chat" or status != 200:
                return status, answer
            lines = [{"model": MODEL.name, **line} for line in answer]
            whole = {"role": "assistant", "content": "".join(line["message"]["content"] for line in lines)}
            return 200, iter(lines) if body.get("stream", True) else lines[-1] | {"message": whole}
        message = {"role": "assistant", "content": self._reply(body)}
        usage = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
        return 200, {
            "id": "1",
            "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
            "usage": usage,
        }

    def _reply(self, request) -> str | dict:
        text = "\n".join(message["content"] for message in request["messages"])
        self.first_asked = self.first_asked or time.perf_counter()
        if self.refuses:
            return {"error": "That is enough.", "status": 400}
        self.questions += 1
        self.tokens += estimate_tokens(text)
        fields = request.get("format") or {}
        fields = fields.get("properties", {}) if isinstance(fields, dict) else {}
        if "task" in fields:
            return json.dumps({"in_english": GOAL, "task": fields["task"]["enum"][0]})
        if "verdict" in fields or any(task in text for task in CRITICS.values()):
            objects = self.objections > 0 and CRITICS["security"] in text
            self.objections -= objects
            return json.dumps({"verdict": "reject" if objects else "approve", "reason": "Swap the two."})
        if "commit message" in text:
            return "Fix add"
        if '"steps": a list' in text or "Plan the change" in text:
            return json.dumps(PLAN)
        self.drafts += 1
        code = f"```python\ndef add(a, b):\n    return {'a + b' if self.drafts == 1 else 'b + a'}\n```\n"
        last = request["messages"][-1]
        return f"calc.py\n{code}" if last["role"] != "assistant" else code.removeprefix(last["content"])
