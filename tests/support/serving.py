"""Models of three sizes behind a stand-in server."""

import json

from tests.support.fake_ollama import FakeModel

SMALL = FakeModel("tiny-coder:1.5b")
MEDIUM = FakeModel("qwen2.5-coder:7b", 7_600_000_000, ("completion", "tools"), window=32768)
LARGE = FakeModel("big-coder:30b", 30_000_000_000, ("completion", "tools", "thinking"), window=131072)
APPROVAL = json.dumps({"verdict": "approve", "reason": "fine"})


def is_review(request):
    return "verdict" in request.get("format", {}).get("properties", {})


def writer(*replies):
    """Approves every diff, and gives the replies to all other questions in turn."""
    queue = iter(replies)
    return lambda request: APPROVAL if is_review(request) else next(queue)


def prompt(request):
    return next(each["content"] for each in request["messages"] if each["role"] == "user")
