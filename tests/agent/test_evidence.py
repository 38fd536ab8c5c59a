"""`fixed` is said only where the code, and not a change to the tests, made them pass."""

from tests.support.agent import FIX, edit, run_agent
from tests.support.repos import write

FIXTURE = "import pytest\n\n\n@pytest.fixture\ndef total():\n    return 5\n"
TEST = "from calc import add\n\nBIG = 3\n\n\ndef test_add(total):\n    assert add(2, BIG) == total\n"
FILES = ["calc.py", "conftest.py", "test_calc.py"]


def test_a_changed_fixture_proves_nothing(calc):
    write(calc, {"conftest.py": FIXTURE, "test_calc.py": TEST})
    run = run_agent(calc, {"Worker": [edit("conftest.py", "    return 5", "    return -1")]}, files=FILES)

    assert run.result.evidence == "unbroken" and "change in conftest.py" in " ".join(run.result.warnings)


def test_an_altered_test_stays_altered_when_the_next_reply_builds_on_it(calc):
    write(calc, {"conftest.py": FIXTURE, "test_calc.py": TEST})
    first = edit("test_calc.py", "BIG = 3", "BIG = -3") + edit("calc.py", "    return a - b", "    return 0")
    second = edit("calc.py", "    return 0", "    return abs(a - b)")
    run = run_agent(calc, {"Worker": [first, second]}, files=FILES)

    assert run.context.latest.passed and run.result.evidence != "fixed"


def test_a_blocking_critic_is_asked_even_in_a_team_that_asks_no_others(calc):
    write(calc.parent, {"team.toml": 'extends = "solo"\n[critics.correctness]\nblocking = true\n'})
    replies = {"Worker": [FIX], "Critic_0": [{"verdict": "approve"}]}
    run = run_agent(calc, replies, team=str(calc.parent / "team.toml"))

    assert run.result.status == "committed" and run.result.usage.calls == 2
