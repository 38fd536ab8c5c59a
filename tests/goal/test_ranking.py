import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ruchat.core.checks import Coverage
from ruchat.goal.missing import missing_definitions
from ruchat.goal.ranking import rank
from ruchat.goal.targets import choose_targets
from tests.support.shops import GO, JAVA, JAVASCRIPT, PYTHON, RUST, SHOPS, failure

TOTAL = failure("tests/test_cart.py", "test_total")
MEDIAN = failure("tests/test_money.py", "test_median_of_even_list", "TypeError: bad operand")


def names(suspects):
    return [suspect.symbol.name for suspect in suspects]


@pytest.mark.parametrize(
    ("goal", "targets"),
    [
        ("make the tests pass", [TOTAL, MEDIAN]),
        ("CI is red", [TOTAL, MEDIAN]),
        ("It doesn't compile", [TOTAL, MEDIAN]),
        ("Something broke. Find and fix it", [TOTAL, MEDIAN]),
        ("In the money module, add a function that gives the mean", []),
        ("fix money.py", [TOTAL, MEDIAN]),
        ("fix the bug", [TOTAL, MEDIAN]),
        ("Make test_total pass", [TOTAL]),
        ("Fix the failing tests, except test_total", [MEDIAN]),
        ("Fix `rounded` in money.py so that the tests pass", [TOTAL]),
        ("fix median", [MEDIAN]),
        ("Get tests/test_money.py passing", [MEDIAN]),
        ("Fix the TypeError", [MEDIAN]),
        ("The median is off for lists of even length", [MEDIAN]),
        ("Add a clear method to Cart", []),
        ("Make Cart.dump raise an error when empty", []),
        ("Fix the crash in Cart.dump", []),
        ("Tidy the README, and keep the tests passing", []),
        ("Log every purchase", []),
    ],
)
def test_targets_are_the_failures_that_the_goal_is_about(index_of, goal, targets):
    assert list(choose_targets(index_of(PYTHON), goal, [TOTAL, MEDIAN])) == targets


def test_a_test_of_a_function_that_the_goal_asks_for_is_a_target(index_of):
    index = index_of(
        {**PYTHON, "tests/test_new.py": "from shop.money import clamp\ndef test_a():\n    clamp(1)\n"}
    )
    absent = failure("tests/test_new.py", None, "ImportError: cannot import name 'clamp' from 'shop.money'")
    assert choose_targets(index, "Add a clamp function to money.py", [absent, MEDIAN]) == (absent,)


@pytest.mark.parametrize(
    ("goal", "first", "named"),
    [
        ("`median` should add up the two middle values", "median", True),
        ("median returns the wrong value", "median", True),
        ("Fix the add method", "Cart.add", True),
        ("Order.total is always zero", "Order.total", True),
        ("Fix rounded() in legacy.py", "rounded", True),
        ("Make Cart's total ignore refunds", "Cart.total", True),
        ("Add thousands separators to prices", "format_price", False),
        ("Amounts are not rounding to the nearest cent", "rounded", False),
        ("When you format prices, the amount is not rounded to whole cents", "format_price", False),
        ("Add input validation to median", "median", True),
        ("Change RATE to 1.25", "RATE", True),
        ('File "/home/me/shop/src/shop/cart.py", line 25\nTypeError', "Cart.dump", False),
        ("Say in README.md that installing needs no compiler", "lines 41-62", False),
    ],
)
def test_the_goal_alone_finds_the_place(index_of, goal, first, named):
    suspects = rank(index_of(PYTHON), goal, [])
    assert (suspects[0].symbol.name, suspects[0].named) == (first, named)
    assert not any(suspect.named for suspect in suspects[1:])


def test_a_call_that_only_makes_an_argument_is_not_the_subject(index_of):
    goal = "With `n = median([1, 3])`, `Cart().dump(n)` is wrong"
    assert names(rank(index_of(PYTHON), goal, []))[0] == "Cart.dump"


@pytest.mark.parametrize("language", SHOPS)
def test_what_a_failing_test_calls_comes_first(index_of, language):
    files, failed = SHOPS[language]
    suspects = rank(index_of(files), "make the tests pass", [failed])
    assert {"total", "rounded"} <= {suspect.symbol.short_name.lower() for suspect in suspects[:3]}
    assert not any(suspect.symbol.is_test or "legacy" in suspect.symbol.path for suspect in suspects)


def test_passing_tests_and_coverage_clear_what_they_run(index_of):
    index = index_of(PYTHON)

    def score(name, **evidence):
        return next(
            s.score for s in rank(index, "fix the tests", [TOTAL], **evidence) if s.symbol.name == name
        )

    assert score("Cart.add", passed=["tests/test_cart.py::test_add"]) < score("Cart.add")
    lines = {"src/shop/cart.py": {22: (1, 9)}, "src/shop/money.py": {9: (1, 0)}}
    coverage = Coverage(failing=1, passing=9, lines=lines)
    assert score("rounded", coverage=coverage) > 2 * score("Cart.total", coverage=coverage)


def test_a_stub_beats_its_caller(index_of):
    files = {**RUST, "src/money.rs": "pub fn rounded(x: u32) -> u32 {\n    todo!()\n}\n"}
    assert names(rank(index_of(files), "make the tests pass", [SHOPS["rust"][1]]))[0] == "rounded"


def test_an_error_outside_any_definition_gives_a_small_window(index_of):
    broken = failure(summary="ImportError", at=[("src/shop/__init__.py", 1), ("src/shop/cart.py", 5)])
    assert names(rank(index_of(PYTHON), "fix the build", [broken]))[0] == "lines 2-7"


def test_tests_are_suspects_only_when_the_goal_asks(index_of):
    index = index_of(PYTHON)
    assert "test_total" not in names(rank(index, "Fix test_total", [TOTAL]))
    assert names(rank(index, "Update test_total to expect 2", [TOTAL]))[0] == "test_total"
    assert "test_median_of_even_list" in names(rank(index, "Write more tests for median", []))


@pytest.mark.parametrize("path", ["src/shop/legacy.py", "README.md", "empty.py", "tests/test_cart.py"])
def test_a_given_file_always_has_a_suspect(index_of, path):
    suspects = rank(index_of({**PYTHON, "empty.py": ""}), "fix median", [MEDIAN], within=[path])
    assert {suspect.symbol.path for suspect in suspects} == {path}


def test_without_evidence_a_small_repository_offers_its_source(index_of):
    suspects = rank(index_of(PYTHON), "do better", [], limit=50)
    assert names(suspects)[0] == "format_price"
    assert "median" in names(suspects)
    assert max(suspect.score for suspect in suspects) < 0.3


def placed(index, goal, failures=()):
    found = missing_definitions(index, goal, failures)
    assert all(symbol.end == symbol.start - 1 for symbol in found)
    return [f"{symbol.label}:{symbol.start}" for symbol in found]


@pytest.mark.parametrize(
    ("files", "goal", "expected"),
    [
        (PYTHON, "Add a clear method to Cart", ["src/shop/cart.py:Cart.clear:26"]),
        (PYTHON, "Add a `median` method to Cart", ["src/shop/cart.py:Cart.median:26"]),
        (PYTHON, "Add a function called load to cart.py", ["src/shop/cart.py:load:26"]),
        (
            PYTHON,
            "Add `lo(a, b)` and `hi(a)` to money.py",
            ["src/shop/money.py:lo:20", "src/shop/money.py:hi:20"],
        ),
        (PYTHON, "Create src/shop/tax.py and write a TaxTable class", ["src/shop/tax.py:TaxTable:1"]),
        (PYTHON, "Create src/shop/tax.py with a function vat(amount)", ["src/shop/tax.py:vat:1"]),
        (PYTHON, "Add a `digits` parameter to rounded", []),
        (PYTHON, "Add a check that raises ValueError in median", []),
        (PYTHON, "Add a ValueError for empty lists to `median`", []),
        (PYTHON, "Implement format_price using `locale.currency()`", []),
        (PYTHON, "Rename median to middle_value", []),
        (JAVASCRIPT, "Add a floor() helper to money.js", ["src/money.js:floor:4"]),
        (JAVASCRIPT, "Implement Cart#clear", ["src/cart.js:Cart.clear:9"]),
        (RUST, "Add Cart::clear", ["src/cart.rs:Cart.clear:12"]),
        (RUST, "Write a function `empty` in src/cart.rs", ["src/cart.rs:empty:13"]),
        (GO, "Give Cart a Clear method", ["cart/cart.go:Cart.Clear:10"]),
        (JAVA, "Add clear() to Cart.java", ["src/shop/Cart.java:Cart.clear:8"]),
    ],
)
def test_what_the_goal_asks_for_is_placed(index_of, files, goal, expected):
    assert placed(index_of(files), goal) == expected


@pytest.mark.parametrize(
    ("files", "path", "test", "summary", "expected"),
    [
        (
            PYTHON,
            "tests/test_x.py",
            "from shop.money import lo, median, hi",
            "cannot import name 'lo'",
            "money.py:lo money.py:hi",
        ),
        (PYTHON, "tests/test_x.py", "from shop.tax import vat", "No module named 'shop.tax'", "tax.py:vat"),
        (PYTHON, "tests/test_x.py", "from numpy import array", "No module named 'numpy'", ""),
        (
            PYTHON,
            "tests/test_x.py",
            "from shop import money\nmoney.lo(1)",
            "module has no attribute 'lo'",
            "money.py:lo",
        ),
        (
            PYTHON,
            "tests/test_x.py",
            "def test_a(cart):\n cart.pay()",
            "'Cart' object has no attribute 'pay'",
            "cart.py:Cart.pay",
        ),
        (
            PYTHON,
            "tests/test_x.py",
            "def test_a(cart):\n cart.a.pay()",
            "'NoneType' object has no attribute 'pay'",
            "",
        ),
        (
            JAVASCRIPT,
            "test/x.js",
            "const { lo } = require('../src/money');\nlo();",
            "lo is not a function",
            "money.js:lo",
        ),
        (
            JAVASCRIPT,
            "test/x.js",
            "const C = require('../src/cart');\nnew C().pay();",
            "c.pay is not a function",
            "cart.js:Cart.pay",
        ),
        (
            RUST,
            "tests/x.rs",
            "use shop::money::lo;\nfn a() { lo(); }",
            "unresolved import `shop::money::lo`",
            "money.rs:lo",
        ),
        (GO, "money/x_test.go", "package money\nfunc TestA() { Lo() }", "undefined: Lo", "money.go:Lo"),
        (
            GO,
            "cart/x_test.go",
            "package cart\nfunc TestA() { c.Pay() }",
            "c.Pay undefined (type *Cart has no field or method Pay)",
            "cart.go:Cart.Pay",
        ),
    ],
)
def test_what_a_failing_test_lacks_is_placed(index_of, files, path, test, summary, expected):
    failed = failure(path, None, summary, at=[(path, test.count("\n") + 1)])
    found = missing_definitions(index_of({**files, path: test + "\n"}), "make the tests pass", [failed])
    assert [symbol.label.rpartition("/")[2] for symbol in found] == expected.split()


PIECES = [
    "add ",
    "`",
    "Cart",
    ".",
    "total",
    "(",
    " method ",
    "cart.py",
    ":9",
    "../",
    '"',
    "*",
    "é",
    "\n",
    "fix ",
]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=12).map("".join))
def test_any_goal_gives_ordered_repeatable_scores(index_of, goal):
    index = index_of(PYTHON)
    suspects = rank(index, goal, choose_targets(index, goal, [TOTAL, MEDIAN]))
    scores = [suspect.score for suspect in suspects]
    assert scores == sorted(scores, reverse=True) and all(0 <= score <= 1 for score in scores)
    assert suspects == rank(index_of(PYTHON), goal, choose_targets(index, goal, [TOTAL, MEDIAN]))
    assert not any(".." in symbol.path.split("/") for symbol in missing_definitions(index, goal, []))


@pytest.mark.parametrize(("goal", "with_findings"), [("make the tests pass", False), ("CI is red", True)])
def test_a_linters_findings_are_no_tests(index_of, goal, with_findings):
    finding = TOTAL.model_copy(update={"id": "ruff: F401", "kind": "diagnostic", "test_name": None})
    assert (finding in choose_targets(index_of(PYTHON), goal, [TOTAL, finding])) == with_findings
