import json

import pytest

from tests.support.live import require_program
from tests.support.tools import evidence_of_fix, in_terminal, install_modules

CALC = "exports.add = (a, b) => a - b;\n"
TESTS = """describe("add", () => {
  it("adds", () => CHECK);
  it("keeps zero", () => { add(0, 0); });
});
"""
EXPECTS = TESTS.replace("CHECK", "expect(add(1, 2)).toBe(3)")
ASSERTS = TESTS.replace("CHECK", 'require("assert").strictEqual(add(1, 2), 3)')
REQUIRES = 'const { add } = require("../calc.js");\n'
IMPORTS = 'import { describe, expect, it } from "vitest";\nimport { add } from "../calc.js";\n'


def manifest(script, **more):
    return json.dumps({"scripts": {"test": script}, **more})


@pytest.mark.parametrize(
    ("tool", "tests", "said"),
    [
        ("jest", REQUIRES + EXPECTS, "expected 3, got -1"),
        ("vitest", IMPORTS + EXPECTS, "expected -1 to be 3"),
        ("mocha", REQUIRES + ASSERTS, "-1 !== 3"),
    ],
    ids=["jest", "vitest", "mocha"],
)
def test_a_test_script(project, tool, tests, said):
    require_program("npm")
    files = {"package.json": manifest(tool), "calc.js": CALC, "test/calc.test.js": tests}
    calc = project({**files, ".gitignore": "node_modules\n"})
    install_modules(calc.root, tool)
    (failure,) = calc.baseline.failures
    assert said in failure.summary
    assert (failure.test_path, failure.id[-4:]) == ("test/calc.test.js", "adds")
    assert evidence_of_fix(calc, "calc.js") == "fixed"


@pytest.mark.parametrize(
    ("manager", "fans_out", "version"),
    [("pnpm", "pnpm -r test", "workspace:*"), ("yarn", "yarn workspaces run test", "1.0.0")],
    ids=["pnpm", "yarn"],
)
def test_a_workspace_package_is_tested_against_its_patched_neighbour(project, manager, fans_out, version):
    shop = project(
        {
            ".gitignore": "node_modules\n",
            "package.json": manifest(fans_out, private=True, workspaces=["packages/*"]),
            "pnpm-workspace.yaml": "packages: [packages/*]\n",
            {"pnpm": "pnpm-lock.yaml", "yarn": "yarn.lock"}[manager]: "",
            "packages/calc/package.json": json.dumps({"name": "calc", "version": "1.0.0"}),
            "packages/calc/index.js": CALC,
            "packages/till/package.json": manifest(
                "mocha", name="till", version="1.0.0", dependencies={"calc": version}
            ),
            "packages/till/test/till.js": 'const { add } = require("calc");\n' + ASSERTS,
        }
    )
    in_terminal(shop.root, manager, "install", "--offline", CI="false")
    install_modules(shop.root, "mocha")
    (failure,) = shop.baseline.failures
    assert (failure.check, failure.test_path) == (f"{manager} (packages/till)", "packages/till/test/till.js")
    assert evidence_of_fix(shop, "packages/calc/index.js") == "fixed"
