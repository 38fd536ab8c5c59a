from pathlib import Path

from ruchat.bench.breakdown import breakdown_of
from ruchat.bench.results import Pins, Setup, Trial, TrialRecord
from ruchat.bench.tasks import BenchTask, Rewording, TaskFile
from ruchat.bench.trial import AgentResult
from ruchat.core.team import Usage


def task(name, kind, without_tests=(), **labels):
    reworded = Rewording(goal="other words", style="terse", without_tests=without_tests)
    spec = TaskFile.model_construct(goal="words", kind=kind, reworded=reworded, **labels)
    return BenchTask.model_construct(path=Path(f"{name}.toml"), spec=spec)


def tried(task, outcome, *, tokens=0, proof=None, team="default"):
    setup = Setup(model="m", team=team, max_seconds=9, wording=task.wording)
    return task, TrialRecord(
        trial=Trial(task=task.name, task_digest="d", setup=setup, seed=1),
        pins=Pins(model_digest="abc", ollama="1", agent="ruchat 1"),
        outcome=outcome,
        status="any",
        proof=proof,
        usage=Usage(calls=int(tokens > 0), prompt_tokens=tokens),
    )


def parts(*trials):
    tasks, records = zip(*trials, strict=True)
    return breakdown_of(records, tasks)


def test_parts_are_splits_and_groups_with_each_wording_beside_the_other():
    old = task("old", "stub", split="held-out", group="first")
    found = parts(
        tried(old, "solved"),
        tried(task("new", "stub", split="held-out"), "no-commit"),
        tried(task("tuned", "stub"), "solved"),
        tried(old.worded("reworded"), "wrong-commit"),
    )
    assert [(part.name, part.wording, part.solved, part.possible, part.wrong_commits) for part in found] == [
        ("all", "plain", 2, 3, 0),
        ("all", "reworded", 0, 1, 1),
        ("held-out", "plain", 1, 2, 0),
        ("held-out", "reworded", 0, 1, 1),
        ("tune", "plain", 1, 1, 0),
        ("first", "plain", 1, 1, 0),
        ("first", "reworded", 0, 1, 1),
    ]


def test_setups_are_not_added_up():
    stub = task("a", "stub")
    default, solo = parts(tried(stub, "solved"), tried(stub, "no-commit", team="solo"))
    assert (default.solved, solo.solved, solo.label) == (1, 0, "m, team solo, 9 s")


def test_tokens_are_those_of_possible_tasks_that_start_with_a_failing_test():
    [part] = parts(
        tried(task("a", "failing-tests"), "solved", tokens=100),
        tried(task("b", "missing-import"), "solved"),
        tried(task("c", "compile-error"), "no-commit", tokens=800),
        tried(task("d", "impossible"), "impossible-commit", tokens=5000),
        tried(task("e", "described-bug"), "solved", tokens=5000),
    )
    assert (part.failing_test_trials, part.failing_test_tokens) == (3, 300)
    assert part.failing_test_tokens_per_solved == 50
    assert (part.solved_without_model, part.solved_with_model, part.impossible_commits) == (1, 2, 1)


def test_only_the_proofs_of_bug_reports_count():
    [part] = parts(
        tried(task("a", "described-bug").worded("reworded"), "solved", proof="example"),
        tried(task("b", "failing-tests", ["test_b"]).worded("reworded"), "wrong-commit", proof="written"),
        tried(task("c", "described-bug").worded("reworded"), "solved"),
        tried(task("d", "failing-tests").worded("reworded"), "solved", proof="existing"),
        tried(task("e", "new-function").worded("reworded"), "solved", proof="written"),
    )
    assert (part.bug_reports, part.proved, part.proofs) == (3, 2, {"example": 1, "written": 1})


def test_an_agents_result_may_lack_the_proof():
    texts = [
        '{"status": "fixed"}',
        '{"status": "fixed", "proof": null}',
        '{"status": "a", "proof": "written"}',
    ]
    assert [AgentResult.model_validate_json(text).proof for text in texts] == [None, None, "written"]
