"""Models of three sizes behind a stand-in server."""

import json

from tests.support.fake_ollama import FakeModel

SMALL = FakeModel("tiny-coder:1.5b")
MEDIUM = FakeModel("qwen2.5-coder:7b", 7_600_000_000, ("completion", "tools"), window=32768)
LARGE = FakeModel("big-coder:30b", 30_000_000_000, ("completion", "tools", "thinking"), window=131072)
APPROVAL = json.dumps({"verdict": "approve", "reason": "fine"})


def is_review(request):
    return "verdict" in request.get("format", {}).get("properties", {})


def side_role(request):
    fields = request.get("format", {}).get("properties", {})
    roles = {"Intent": "task" in fields, "Subject": "subject" in fields}
    roles["Reproduction"] = "Write one short new test" in prompt(request)
    roles["Translation"] = prompt(request).startswith("Translate this")
    return next((role for role, is_asked in roles.items() if is_asked), None)


def writer(*replies, verdict=APPROVAL, **sides):
    """Gives the replies in turn, but to no critic and no side role. Those that `sides` lacks get no help."""
    queue = iter(replies)

    def respond(request):
        if role := side_role(request):
            return sides.get(role, "No idea.")
        return verdict if is_review(request) else next(queue)

    return respond


def prompt(request):
    return next(each["content"] for each in request["messages"] if each["role"] == "user")
