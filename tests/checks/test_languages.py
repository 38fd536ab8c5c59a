import json

import pytest

from tests.support.live import require_program

RUST = """pub fn add(a: i32, b: i32) -> i32 { a - b }

#[cfg(test)]
mod tests {
    #[test]
    fn adds() { assert_eq!(super::add(1, 2), 3); }
    #[test]
    fn zero() { assert_eq!(super::add(0, 0), 0); }
}
"""
CARGO = '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n[lib]\ndoctest = false\n'
GO = "package calc\n\nfunc Add(a, b int) int { return a - b }\n"
GO_TESTS = """package calc

import "testing"

func TestAdd(t *testing.T) {
	t.Run("small numbers", func(t *testing.T) {
		if got := Add(1, 2); got != 3 {
			t.Errorf("got %d, want 3", got)
		}
	})
}

func TestZero(t *testing.T) { Add(0, 0) }
"""
SCRIPT = "exports.add = function add(a, b) {\n  return a - b;\n};\n"
SCRIPT_TESTS = """const { describe, it } = require("node:test");
const assert = require("node:assert");
const { add } = require("../calc.js");

describe("add", () => {
  it("adds", () => assert.deepStrictEqual([add(1, 2)], [3]));
  it("keeps zero", () => assert.equal(add(0, 0), 0));
});
"""
NODE = {"calc.js": SCRIPT, "test/calc.test.js": SCRIPT_TESTS}


def brief(failure):
    return failure.summary, failure.test_path, failure.test_name


def test_cargo_in_a_subfolder(project, impatient):
    require_program("cargo")
    calc = project({"core/Cargo.toml": CARGO, "core/src/lib.rs": RUST})
    assert brief(calc.failures["core::calc::tests::adds"]) == (
        "left: -1, right: 3",
        "core/src/lib.rs",
        "adds",
    )
    assert calc.judge({"core/src/lib.rs": RUST.replace("a - b", "a + b")}).evidence == "fixed"

    broken = calc.judge({"core/src/lib.rs": RUST.replace("a - b", "c - d")})
    assert [(f.summary[:35], f.locations[0].path) for f in broken.regressed] == [
        (f"error[E0425]: cannot find value `{name}`", "core/src/lib.rs") for name in "cd"
    ]
    assert broken.fixed == ()

    (hang,) = calc.judge({"core/src/lib.rs": RUST.replace("a - b", "loop {}")}).remaining
    assert (hang.kind, hang.test_name) == ("hang", "adds")


def test_compiler_errors_go_one_by_one(project):
    require_program("cargo")
    calc = project({"Cargo.toml": CARGO, "src/lib.rs": RUST.replace("a - b", "c - d")})
    first, second = calc.failures
    halfway = calc.judge({"src/lib.rs": "\n\n" + RUST.replace("a - b", "a - d")})
    assert (halfway.fixed, [f.id for f in halfway.remaining], halfway.regressed) == ((first,), [second], ())
    built = calc.judge({"src/lib.rs": RUST})
    assert (len(built.fixed), [f.test_name for f in built.remaining]) == (2, ["adds"])


def test_go(project, impatient, warm_go):
    require_program("go")
    calc = project(
        {"go.mod": "module example/calc\ngo 1.20\n", "sum/calc.go": GO, "sum/calc_test.go": GO_TESTS},
        sandbox=warm_go,
    )
    (failure,) = calc.baseline.failures
    assert brief(failure) == ("got -1, want 3", "sum/calc_test.go", "TestAdd")
    assert (failure.id, failure.locations[0].line) == ("example/calc/sum::TestAdd/small_numbers", 8)
    assert calc.judge({"sum/calc.go": GO.replace("a - b", "a + b")}).evidence == "fixed"

    (error,) = calc.judge({"sum/calc.go": GO.replace("a - b", "a - c")}).regressed
    assert (error.summary, error.locations[0].path) == ("undefined: c", "sum/calc.go")

    for body, said in [("return a / (b - b*b/2)", "integer divide by zero"), ("for {}", "never finishes")]:
        (crash,) = calc.judge({"sum/calc.go": GO.replace("return a - b", body)}).remaining
        assert said in crash.summary
        assert "sum/calc.go" in [at.path for at in crash.locations]


@pytest.mark.parametrize("manifest", [{}, {"package.json": json.dumps({"scripts": {"test": "node --test"}})}])
def test_node(project, manifest):
    require_program("npm")
    calc = project({**NODE, **manifest})
    failure = calc.failures["test/calc.test.js::add > adds"]
    assert brief(failure) == ("expected [ 3 ], got [ -1 ]", "test/calc.test.js", "adds")
    assert calc.judge({"calc.js": SCRIPT.replace("a - b", "a + b")}).evidence == "fixed"
    (error,) = calc.judge({"calc.js": "const = ;\n"}).regressed
    assert (error.summary[:11], error.locations[-1].path) == ("SyntaxError", "calc.js")


def test_an_endless_loop_in_node_is_traced(project, impatient):
    require_program("node")
    (hang,) = project({**NODE, "calc.js": SCRIPT.replace("return a - b", "for (;;) a++")}).baseline.failures
    assert brief(hang) == ("never finishes: an endless loop or wait in add", "test/calc.test.js", "adds")
    assert hang.locations[-1].path == "calc.js"


def test_node_with_its_own_tap_reporter(project):
    require_program("node")
    (failure,) = project(NODE, commands=["node --test --test-reporter=tap"]).baseline.failures
    assert (failure.test_name, failure.summary) == ("adds", "expected 0: 3, got 0: -1")


def test_a_change_that_only_a_broken_suite_covers_is_unchecked(project):
    require_program("npm")
    manifest = json.dumps({"scripts": {"test": "absent-runner"}})
    both = project(
        {
            "web/package.json": manifest,
            "web/a.js": "",
            "api/setup.py": "",
            "api/test_a.py": "def test_a(): pass\n",
        }
    )
    assert {r.name: r.status for r in both.baseline.results} == {
        "pytest (api)": "passed",
        "npm (web)": "broken",
    }
    assert both.baseline.results[0].passed == ("api/test_a.py::test_a",)
    assert both.judge({"web/a.js": "1;\n"}).evidence == "unchecked"
    assert both.judge({"api/b.py": "X = 1\n"}).evidence == "unbroken"


def test_make_is_judged_by_its_exit_code_and_detected_from_the_base(project):
    require_program("make")
    made = project(
        {"Makefile": "check:\n\t@grep -q yes answer || { echo 'expected yes'; false; }\n", "answer": "no\n"}
    )
    assert made.failures["make"].summary == "expected yes"
    assert made.judge({"answer": "yes\n"}).evidence == "fixed"
    assert not made.judge({"Makefile": "test:\n\ttrue\n"}).passed
