import pytest

from ruchat.checks.selection import resolve_test
from ruchat.checks.verdict import compare
from ruchat.core.checks import Baseline, CheckResult, Failure

A, B = "tests/test_x.py::test_a", "tests/test_x.py::Group::test_b[1.5]"


def failure(id, **fields):
    return Failure(id=id, check="pytest", summary="wrong", **fields)


def result(passed=(), failures=(), **fields):
    fields = {"status": "failed" if failures else "passed", **fields}
    return CheckResult(name="pytest", command="", passed=passed, failures=failures, **fields)


def test_a_vanished_test_is_a_regression_unless_the_user_asked():
    before, after = result([A, B]), result([A])
    assert [f.id for f in compare(before, after, []).regressed] == [B]
    for altered in ("test_b", "tests/test_x.py"):
        assert compare(before, after, [], [altered]).regressed == []


def test_parameters_may_change_their_names():
    assert compare(result([B]), result([B.replace("1.5", "2.5")]), []).regressed == []


def test_a_fix_never_rests_on_an_altered_test():
    verdict = compare(result([B], [failure(A)]), result([A, B]), [A], ["test_a"])
    assert (verdict.fixed, verdict.remaining) == ([], [])


def test_deleting_a_file_that_did_not_load_is_no_fix():
    error = failure("tests/test_y.py", kind="load", hides="tests/test_y.py")
    verdict = compare(result([A], [error]), result([A]), [error.id])
    assert (verdict.fixed, [f.id for f in verdict.remaining]) == ([], [error.id])


def test_trading_one_compiler_error_for_another_is_no_fix():
    old, new = (failure(id, kind="load", hides="") for id in ("old", "new"))
    verdict = compare(result([], [old]), result([], [new]), ["old"])
    assert (verdict.fixed, verdict.remaining) == ([], [new])


def test_a_new_failing_test_is_a_regression():
    assert compare(result([A]), result([A], [failure(B)]), []).regressed == [failure(B)]


@pytest.mark.parametrize(
    ("given", "found"),
    [
        (A, [A]),
        ("test_a", [A]),
        ("./tests/test_x.py", [A, B]),
        ("test_x.py::test_b", [B]),
        ("test_b[1.5]", [B]),
        ("test_b[2]", []),
        ("TestSum", ["example/calc::TestSum/small"]),
        ("tests::adds", ["calc::tests::adds"]),
        ("tests/test_y.py::test_hidden", ["tests/test_y.py"]),
        ("test_", []),
        ("", []),
    ],
)
def test_a_test_is_found_as_people_name_it(given, found):
    failures = [failure(id) for id in (A, B, "example/calc::TestSum/small", "calc::tests::adds")]
    failures.append(failure("tests/test_y.py", kind="load", hides="tests/test_y.py"))
    assert list(resolve_test(Baseline(results=[result([], failures)]), given)) == found
