import pytest

from ruchat.agent.tools.healing import Unusable, calls_in, heal
from ruchat.agent.tools.inspection import CHECKING, READING, Grep, ReadFile
from ruchat.agent.tools.patching import ApplyPatch, GiveUp, RequestScope
from ruchat.core.chat import Reply, ToolCall
from tests.support.agent import FIX

TOOLS = (*READING, *CHECKING, ApplyPatch, RequestScope, GiveUp)
PATHS = ("src/app.py", "src/util.py", "lib/util.py")


def healed(name, **arguments):
    return heal(ToolCall(name=name, arguments=arguments), TOOLS, PATHS)


@pytest.mark.parametrize(
    ("name", "arguments", "call", "repairs"),
    [
        ("read_file", {"path": "src/app.py"}, ReadFile(path="src/app.py"), 0),
        ("ReadFile", {"path": "src/app.py"}, ReadFile(path="src/app.py"), 1),
        ("cat", {"filename": "`app.py`", "start_line": "3"}, ReadFile(path="src/app.py", start=3), 5),
        ("raed_file", {"path": ["./src/app.py"], "end": None}, ReadFile(path="src/app.py"), 2),
        ("search", {"query": 404}, Grep(pattern="404"), 3),
        ("read_file", {"path": "util.py"}, ReadFile(path="util.py"), 0),
        ("read_file", {"path": "/src/app.py"}, ReadFile(path="/src/app.py"), 0),
    ],
)
def test_a_repair_needs_a_unique_match_and_is_reported(name, arguments, call, repairs):
    outcome = healed(name, **arguments)
    assert (outcome.call.model_dump(), len(outcome.repairs)) == (call.model_dump(), repairs)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("aply_patch", {"diff": "x"}),
        ("shell", {"command": "ls"}),
        ("read_file", {}),
        ("read_file", {"path": "a", "file": "b"}),
        ("apply_patch", {"diff": "x", "scope": {"files": ["any.py"]}}),
        ("apply_patch", {"diff": ["x"]}),
    ],
)
def test_nothing_is_guessed(name, arguments):
    assert isinstance(healed(name, **arguments), Unusable)


def test_edit_content_is_never_altered():
    assert healed("apply_patch", patch=" `app.py` \n").call.diff == " `app.py` \n"


@pytest.mark.parametrize(
    "text",
    [
        '{"tool": "grep", "pattern": "x"}',
        'Let me look.\n```json\n{"name": "grep", "arguments": {"pattern": "x"}}\n```',
        '<tool_call>{"function": {"name": "grep", "arguments": "{\\"pattern\\": \\"x\\"}"}}</tool_call>',
    ],
)
def test_a_call_in_the_content_is_found(text):
    assert calls_in(Reply(text=text)) == (ToolCall(name="grep", arguments={"pattern": "x"}),)


@pytest.mark.parametrize(
    "text", ['package.json\n```json\n{"tool": "grep"}\n```', FIX + '{"tool": "grep"}', "{"]
)
def test_an_edit_is_not_taken_for_a_call(text):
    assert calls_in(Reply(text=text)) == ()
