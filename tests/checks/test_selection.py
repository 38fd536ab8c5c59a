import pytest

from ruchat.checks import selection, verdict
from ruchat.checks.runners import built_in

TEST = "import shop\n\n\ndef test_price():\n    assert shop.PRICE == 1\n"
CASE = "import unittest\n\n\nclass Case(unittest.TestCase):\n    def test_a(self):\n        assert {}\n"


def test_only_what_the_runner_collects_is_run(project, monkeypatch):
    monkeypatch.setattr(verdict, "QUICK_SECONDS", 0)
    files = {
        "shop.py": "PRICE = 2\n",
        "tests/test_shop.py": TEST,
        "tests/typing/typing_shop.py": "import shop\nshop.no\n",
    }
    shop, affected = (
        project(files),
        ["tests/test_shop.py", "tests/typing/typing_shop.py", "tests/test_new.py"],
    )

    assert shop.judge({"shop.py": "PRICE = 1\n"}, affected=affected).evidence == "fixed"
    judgement = shop.judge(
        {"shop.py": "PRICE = 1\n", "tests/test_new.py": TEST.replace("1", "3")}, affected=affected
    )
    assert [each.id for each in judgement.regressed] == ["tests/test_new.py::test_price"]


@pytest.mark.parametrize(
    ("name", "asked", "arguments"),
    [
        ("pytest", ["app/t/test_a.py::A::b", "app/u", "else/test_a.py"], ["./t/test_a.py::A::b", "./u"]),
        ("unittest", ["app/test_a.py::b"], ["./test_a.py"]),
        ("go", ["app/sum/a_test.go::TestA", "app/sum", "app/a.py"], ["./sum"]),
        ("cargo", ["app/src/lib.rs::adds", "app/src/b.rs"], ["adds"]),
        ("npm", ["app/a.test.js"], []),
    ],
)
def test_each_runner_picks_tests_in_its_own_way(name, asked, arguments):
    (runner,) = [each for each in built_in() if each.name == name]
    assert selection.select_named(runner.suite("app"), asked) == arguments


def test_a_runner_that_is_given_its_files_gets_the_new_ones(project):
    suite = project({"tests.py": CASE.format(1)})
    judgement = suite.judge({"tests.py": None, "testing.py": CASE.format(0)}, altered_tests=["test_a"])

    assert [each.id for each in judgement.regressed] == ["testing.Case.test_a"]
