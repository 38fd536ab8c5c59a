"""Whole runs in which a small model, behind a stand-in server, is asked narrow questions."""

from tests.support.agent import CALC, run_agent
from tests.support.fake_ollama import FakeModel, FakeOllama
from tests.support.repos import git, write
from tests.support.serving import SMALL, prompt, writer

COPY = "\n    return a - b\n```"
REPORT = """\
from calc import double


def show(n):
    return f"({double(n)})"  # in brackets


def twice(n):
    return double(double(n))
"""


def run_with(repo, *replies, **settings):
    with FakeOllama(writer(*replies), [SMALL]) as server:
        return run_agent(repo, host=server.url, **settings), server.requests


def delivered(repo, run, path="calc.py"):
    return git(repo, "show", f"{run.result.commit}:{path}") + "\n"


def prefill(request):
    return request["messages"][-1]["content"].partition("\n")[2]


def test_a_small_model_gets_one_function_and_a_prefill(calc):
    with FakeOllama(
        writer("\n    return a + b\n\n\nprint(add(1, 2))\n" + "An essay. " * 50), [SMALL]
    ) as server:
        run = run_agent(calc, host=server.url)

    request = server.requests[0]
    assert request["messages"][-1] == {"role": "assistant", "content": "```python\ndef add(a, b):"}
    assert "def test_add" in prompt(request) and "double" not in prompt(request)
    assert (request["truncate"], request["shift"]) == (False, False)
    assert git(calc, "show", f"{run.result.commit}:calc.py") == CALC.replace("a - b", "a + b").strip()


def test_a_docstring_that_the_model_writes_out_again_is_not_doubled(calc):
    docstring = '\n    """The sum."""'
    documented = CALC.replace("b):", f"b):{docstring}")
    write(calc, {"calc.py": documented})
    git(calc, "commit", "-qam", "Document add")
    run, _ = run_with(calc, f"{docstring}\n    return a + b\n```")
    assert delivered(calc, run) == documented.replace("a - b", "a + b")


def test_a_model_that_cannot_continue_a_prefill_is_asked_without_one(calc):
    closed = FakeModel(template="{{ .System }} {{ .Prompt }}")
    with FakeOllama(
        writer("Sure!\n```python\ndef add(a, b):\n    return a + b\n```\nEnjoy."), [closed]
    ) as server:
        run = run_agent(calc, host=server.url)

    assert [message["role"] for message in server.requests[0]["messages"]] == ["user"]
    assert run.result.evidence == "fixed"


def test_attempts_differ_in_kind(calc):
    replies = [f"\n    return {value}\n```" for value in ("a * b", "a.plus(b)", "a ** b", "a + b")]
    technique = {"ladder": ["rewrite", "afresh", "repair", "sample"], "learns_from_tests": True}
    run, (rewrite, afresh, repair, sample) = run_with(calc, *replies, technique=technique)

    assert "a - b" in prompt(rewrite) and "a - b" not in prompt(afresh)
    assert "a.plus(b)" in prompt(repair) and "has no attribute" in prompt(repair)
    assert rewrite["options"]["temperature"] == 0 < sample["options"]["temperature"]
    assert [each.method for each in run.context.attempts] == ["rewrite", "afresh", "repair", "sample"]


def test_a_model_that_copies_the_body_is_not_shown_it_for_a_sample(calc):
    _, (_, sample) = run_with(
        calc, COPY, "\n    return a + b\n```", technique={"ladder": ["rewrite", "sample"]}
    )

    assert "a - b" not in prompt(sample) and sample["options"]["temperature"] > 0


def test_a_wrong_operator_that_the_model_copies_is_found_by_the_tests(calc):
    run, requests = run_with(calc, COPY)

    assert len(requests) == 1 and run.context.latest.method == "nudge" and run.result.evidence == "fixed"
    assert delivered(calc, run) == CALC.replace("a - b", "a + b")


def test_statements_are_asked_for_one_at_a_time_with_the_old_ones_hidden(calc):
    broken = "def add(a, b):\n    first = a\n    second = a  # why\n    return first + second\n"
    write(calc, {"calc.py": broken + "\n\ndef double(a):\n    return a * 2\n"})
    run, requests = run_with(calc, " = a\n    junk", " = b\n    junk", technique={"ladder": ["lines"]})

    assert [prefill(each).rpartition("\n")[2] for each in requests] == ["    first", "    second"]
    assert prompt(requests[0]) == prompt(requests[1]) and "second" not in prompt(requests[0])
    assert delivered(calc, run).startswith(broken.replace("= a  # why", "= b"))


def test_a_long_body_that_no_test_insists_on_is_never_hidden(calc):
    body = "".join(f"    text += '{letter}'\n" for letter in "abcdefghij") + "    return text\n"
    write(calc, {"other.py": f"def greet(text):\n{body}"})
    replies = [f"\n{body}```"] * 2
    run, _ = run_with(calc, *replies, goal="greet should end politely", attempts=2, rounds=1)

    assert [each.method for each in run.context.attempts] == ["rewrite", "sample"]


def test_a_name_that_nothing_defines_is_refused_where_no_test_would_notice(calc):
    replies = ["\n    return GREETING\n```", "\n    return 'hello'\n```"]
    run, _ = run_with(calc, *replies, goal="greet should be more formal")

    assert run.context.attempts[0].outcome.kind == "undefined" and "hello" in delivered(calc, run, "other.py")


def test_a_new_signature_reaches_each_call_and_is_checked_at_the_end(calc):
    write(calc, {"report.py": REPORT})
    goal = "Add a required `factor` parameter to double. show should pass 2 and twice should pass 3"
    replies = [
        "a, factor):\n    return a * factor\n```",
        "n, 2) junk",
        "double(n), 3)",
        "n, 3))",
        "4, 2) == 9",
    ]
    run, (subject, show, twice, *_) = run_with(calc, *replies, goal=goal)

    assert "should pass" not in prompt(subject) and "later: show, twice" in prompt(subject)
    assert "pass 2" in prompt(show) and "pass 3" not in prompt(show) and "(a, factor)" in prompt(show)
    assert prefill(twice) == "    return double(" and len(run.context.attempts) == 1
    expected = REPORT.replace("{double(n)}", "{double(n, 2)}").replace("double(n))", "double(n, 3), 3)")
    assert delivered(calc, run, "report.py") == expected
    assert "double(4, 2) == 8" in delivered(calc, run, "test_calc.py")


def test_an_optional_parameter_leaves_the_calls_alone(calc):
    write(calc, {"report.py": REPORT})
    reply = "a, factor=2):\n    return a * factor\n```"
    run, requests = run_with(calc, reply, goal="Add an optional `factor` parameter to double")

    assert run.result.files == ("calc.py",) and len(requests) == 1


def test_a_test_that_a_new_signature_breaks_is_never_handed_to_the_model_whole(calc):
    replies = [f"a, factor={n}):\n    return a * factor\n```" for n in (3, 2)]
    technique = {"ladder": ["rewrite", "repair"], "learns_from_tests": True}
    run, requests = run_with(calc, *replies, goal="Add a `factor` parameter to double", technique=technique)

    assert run.result.files == ("calc.py",) and {prefill(each) for each in requests} == {"def double("}


def test_a_method_is_shown_what_fills_the_collection_that_it_reads(calc):
    box = "class Box:\n    def put(self, n):\n        self.rows.append({'qty': n})\n\n"
    write(calc, {"box.py": box + "    def size(self):\n        return len(self.rows)\n"})
    _, requests = run_with(calc, "\n        return 0\n```", goal="Box.size should add up the amounts")

    assert "{'qty': n}" in prompt(requests[-1])
