import json

from ruchat.models.calibration import CASES
from tests.support.agent import FIX, cli, edit, run_agent
from tests.support.calls import FINISH, MEND, call, replace
from tests.support.fake_ollama import FakeModel, FakeOllama


def able(request):
    prompt = request["messages"][0]["content"]
    case = next((case for case in CASES if case.goal in prompt), None)
    if "format" in request:
        is_right = case is None or f"+    {case.right}\n" in prompt
        return json.dumps({"verdict": "approve" if is_right else "reject", "reason": "so"})
    if "days of the week" in prompt:
        return " Wednesday, Thursday"
    if case and "SEARCH" in prompt:
        return edit("shapes.py", case.source(case.broken).strip(), case.source(case.right).strip())
    return json.dumps({"tool": "read_file", "path": "shapes.py"})


def grumpy(request):
    return json.dumps({"verdict": "reject", "reason": "no"}) if "format" in request else FIX


def calibrate(repo, server):
    return json.loads(cli(repo, "model", "calibrate", "--json", env={"OLLAMA_HOST": server.url}).stdout)


def test_a_small_model_can_earn_trust(calc):
    with FakeOllama(able) as server:
        found = calibrate(calc, server)["technique"]

    assert (found["prefill"], found["edit_form"], found["trusted_critic"]) == (True, "blocks", True)
    assert "tool_calls" not in found and "ladder" not in found


def test_a_small_model_that_works_with_tools_gets_the_loop(calc):
    def worker(request):
        first, *later = (message["content"] for message in request["messages"])
        if "private draft" not in first:
            return able(request)
        case = next((case for case in CASES if case.goal in later[0]), None)
        mend = replace("shapes.py", case.source(case.broken), case.source(case.right)) if case else MEND
        return [call("read_file", path="shapes.py"), mend, FINISH][len(later) // 2]

    with FakeOllama(worker) as server:
        calibrate(calc, server)
        run = run_agent(calc, host=server.url)

    assert (run.result.evidence, run.context.best.method) == ("fixed", "draft")


def test_a_critic_that_cannot_tell_good_from_bad_costs_nothing_afterwards(calc):
    with FakeOllama(grumpy, [FakeModel("coder:7b", 7_000_000_000)]) as server:
        before = run_agent(calc, host=server.url, rounds=2, attempts=1)
        found = calibrate(calc, server)["technique"]
        after = run_agent(calc, host=server.url)

    assert (found["prefill"], found["tool_calls"], found["trusted_critic"]) == (False, 0, False)
    assert (before.context.position.round, after.context.position.round, after.result.usage.calls) == (
        2,
        1,
        1,
    )
