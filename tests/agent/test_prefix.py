"""The Architect's question fills the server's cache for the Worker."""

import json
from dataclasses import replace

import pytest

from tests.support.agent import edit, run_agent
from tests.support.fake_ollama import FakeOllama
from tests.support.repos import make_repo
from tests.support.serving import LARGE, is_review, prompt, side_role, writer

FILES = {
    "paging.py": "def pages(total, size):\n    return total // size\n",
    "notes.txt": "Remember the milk.\n",
    "pytest.ini": "[pytest]\n",
}
FIX = edit("paging.py", "    return total // size", "    return -(-total // size)")
PLAN = json.dumps({"steps": [{"file": path, "action": "Round up."} for path in ("paging.py", "notes.txt")]})


def requests_with(tmp_path, planned, model=LARGE):
    """The Architect's and the Worker's."""

    def respond(request):
        if side_role(request) or is_review(request):
            return writer()(request)
        return planned if '"steps"' in prompt(request) else FIX

    with FakeOllama(respond, [model]) as server:
        result = run_agent(make_repo(tmp_path / "r", FILES), goal="pages is wrong", host=server.url).result
    assert result.status == "committed"
    return [each for each in server.requests if each["messages"][0]["role"] == "system"]


@pytest.mark.parametrize("model", [LARGE, replace(LARGE, capabilities=("completion",))])
def test_the_worker_begins_as_the_architect_did_and_then_gets_the_plan(tmp_path, model):
    architect, worker = requests_with(tmp_path, PLAN, model)
    assert (architect["messages"][0], architect.get("tools")) == (worker["messages"][0], worker.get("tools"))
    shared = prompt(architect).partition("Likely places")[0]
    assert "return total // size" in shared and prompt(worker).startswith(shared)
    rest = prompt(worker).removeprefix(shared)
    assert "Remember the milk" in rest and "paging.py: Round up." in rest and "Make no edit" not in rest


def test_an_architect_that_begins_to_edit_changes_nothing_and_is_asked_no_more(tmp_path):
    call = json.dumps({"tool": "write_file", "path": "paging.py", "content": "spoilt = True\n"})
    _, worker = requests_with(tmp_path, call)
    assert "spoilt" not in json.dumps(worker) and "is a likely place" in prompt(worker)
