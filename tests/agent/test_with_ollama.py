"""Whole runs against a stand-in Ollama server."""

import json
import threading

import pytest

from ruchat.core.errors import UsageError
from ruchat.core.events import ModelAnswered
from tests.support.agent import CALC, FIX, cli, returning, run_agent
from tests.support.calls import FINISH, replace
from tests.support.fake_ollama import FakeOllama, done, piece
from tests.support.repos import git, write
from tests.support.serving import LARGE, MEDIUM, SMALL, is_review, prompt, writer


def test_a_medium_model_gets_whole_files_and_a_map(calc):
    with FakeOllama(
        writer("calc.py\n```python\ndef add(a, b):\n    return a + b\n```"), [SMALL, MEDIUM]
    ) as server:
        done = cli(calc, "agent", "fix add", "--json", env={"OLLAMA_HOST": server.url})

    assert json.loads(done.stdout)["model"] == MEDIUM.name and MEDIUM.name in done.stderr
    assert CALC in prompt(server.requests[0]) and "def greet()" in prompt(server.requests[0])


def test_a_large_model_thinks_and_calls_tools_natively(calc):
    def calling(name, **arguments):
        return {"thinking": "Hmm.", "tool_calls": [{"function": {"name": name, "arguments": arguments}}]}

    with FakeOllama(
        writer(calling("grep", pattern="add("), calling("apply_patch", diff=FIX)), [LARGE]
    ) as server:
        run = run_agent(calc, host=server.url)

    first, second = server.requests[:2]
    assert first["think"] and {"read_file", "apply_patch"} < {
        tool["function"]["name"] for tool in first["tools"]
    }
    assert second["messages"][-1]["role"] == "tool" and "test_calc.py" in second["messages"][-1]["content"]
    assert second["messages"][-2]["thinking"] == "Hmm." and second["tools"] == first["tools"]
    assert run.result.evidence == "fixed"
    *_, asked, answered = run.of(ModelAnswered)[1].request.messages
    assert answered.tool_call_id == asked.tool_calls[0].id != ""


def test_every_role_goes_on_in_a_window_that_the_server_shrinks(calc):
    write(calc, {"other.py": "".join(f"def greet_{n}():\n    return {n}\n\n\n" for n in range(3000))})
    replies = writer("other.py `greet_1`", "other.py", replace("other.py", "return 2999", "return 0"), FINISH)

    def respond(request):
        if request["options"]["num_ctx"] > 8192:
            return {"error": "out-of-memory during startup"}
        if len(json.dumps(request["messages"])) > 4 * 8192:
            return {"status": 400, "error": "the input length exceeds the context length"}
        return replies(request)

    with FakeOllama(respond, [LARGE]) as server:
        run = run_agent(calc, host=server.url, goal="Tidy other.py", no_check=True)

    assert run.result.files == ("other.py",) and any("8,192" in each for each in run.result.warnings)


def test_critics_overlap_and_each_verdict_counts(calc):
    both_asking = threading.Barrier(2, timeout=20)

    def respond(request):
        if not is_review(request):
            return FIX
        both_asking.wait()
        return json.dumps(
            {"verdict": "reject", "reason": "one" if "every input" in prompt(request) else "two"}
        )

    with FakeOllama(respond, [MEDIUM]) as server:
        run = run_agent(calc, host=server.url, rounds=1)

    assert run.result.objections == ("correctness: one", "side-effects: two")


def test_each_role_has_its_model_and_options_and_each_model_one_window(calc):
    settings = f"""
        model = "{MEDIUM.name}"
        options = {{ top_k = 7, temperature = 0.3 }}
        roles.Worker.options = {{ num_ctx = 9000, num_predict = 321 }}
        roles.critic_1 = {{ model = "{LARGE.name}", options = {{ temperature = 0.9 }} }}
    """
    write(calc, {"ruchat.toml": settings})
    with FakeOllama(writer(FIX), [MEDIUM, LARGE]) as server:
        run_agent(calc, host=server.url)

    worker, *reviews = server.requests
    options = {request["model"]: request["options"] for request in reviews}
    assert (
        worker["options"].items()
        >= {"top_k": 7, "temperature": 0.3, "num_ctx": 9000, "num_predict": 321}.items()
    )
    assert options[MEDIUM.name]["num_ctx"] == 9000
    assert options[LARGE.name].items() >= {"top_k": 7, "temperature": 0.9}.items()


def test_a_prompt_is_fitted_to_the_window_by_priority(calc):
    filler = "".join(f"\n\ndef filler_{n}(x):\n    return x + {n}\n" for n in range(2000))
    write(calc, {"calc.py": filler + "\n\n" + CALC, "AGENTS.md": "Be brief. " * 5000})
    with FakeOllama(writer(FIX), [MEDIUM]) as server:
        run = run_agent(calc, host=server.url, options={"num_ctx": 2048}, team="solo")

    (request,) = server.requests
    assert "return a - b" in prompt(request) and "Fix add" in prompt(request)
    assert run.result.usage.prompt_tokens + request["options"]["num_predict"] < 2048


def test_a_reply_that_was_cut_off_is_never_applied(calc):
    cut = {"content": returning("a + b"), "done_reason": "length"}
    with FakeOllama(lambda request: cut, [MEDIUM]) as server:
        run = run_agent(calc, host=server.url, attempts=1, rounds=1)

    assert run.result.status == "failed" and run.context.latest.outcome.kind == "cut_off"


def test_with_no_model_installed_the_remedy_is_named(calc):
    with FakeOllama(models=[]) as server, pytest.raises(UsageError, match="ruchat model pull"):
        run_agent(calc, host=server.url)


@pytest.mark.live
def test_a_real_model_is_asked_and_the_run_ends_cleanly(calc, live_chat_model, live_host):
    run = run_agent(calc, host=live_host, model=live_chat_model, attempts=2, rounds=1)

    assert run.result.usage.prompt_tokens > 30 and run.result.usage.output_tokens > 0
    assert run.context.attempts and run.result.status == ("committed" if run.context.best else "failed")
    assert git(calc, "status", "--porcelain") == ""


@pytest.mark.parametrize("megabytes", [1, 50])
def test_a_flood_on_one_line_is_refused_and_the_run_goes_on(calc, monkeypatch, megabytes):
    with FakeOllama(writer([piece("x" * (megabytes << 20)), done()], FIX), [MEDIUM]) as server:
        monkeypatch.setenv("OLLAMA_HOST", server.url)
        run = run_agent(calc, no_check=True, team="solo")
    assert run.result.status == "committed" and max(map(len, run.seen_by("Worker"))) < 100_000
