"""How often ranking finds a one-line bug in a real library, with no model.

Breaks one line at a time, keeps the mutants that the library's own tests catch, and ranks suspects for
"make the tests pass". Test results are kept, so a second run only ranks. Odd and even seeds break
different lines: tune on one kind and report on the other.

    nice python -m benchmarks.localization --seed 2
"""

import argparse
import ast
import asyncio
import os
import random
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_cache_path

from benchmarks.repositories import commit_all
from ruchat.checks.checker import measure as measure_coverage
from ruchat.checks.environment import Environment, Timeouts
from ruchat.code.index import CodeIndex
from ruchat.code.syntax import TreeSitterSyntax
from ruchat.core.checks import Baseline, CheckSettings, Coverage, SandboxSettings
from ruchat.core.data import Frozen
from ruchat.core.repository import is_test_path
from ruchat.core.text import split_lines
from ruchat.git.repository import Repository
from ruchat.git.worktree import Worktree
from ruchat.goal.ranking import rank
from ruchat.goal.targets import choose_targets

GOAL = "make the tests pass"
TARGET = 0.8
PYTEST = "pytest==9.2.0"
LIMITS = Timeouts(total=120, test=4, silence=120)
LIBRARIES = {"toolz-1.0.0": "toolz/", "sqlparse-0.5.3": "sqlparse/", "cachetools-5.5.2": "src/"}
SWAPS: dict[type, type] = {
    one: other
    for pair in [
        (ast.Eq, ast.NotEq),
        (ast.Lt, ast.LtE),
        (ast.Gt, ast.GtE),
        (ast.Is, ast.IsNot),
        (ast.In, ast.NotIn),
        (ast.Add, ast.Sub),
        (ast.Mult, ast.FloorDiv),
        (ast.And, ast.Or),
    ]
    for one, other in (pair, pair[::-1])
}


class Mutant(Frozen):
    path: str
    line: int
    text: str  # the whole new line


class Evidence(Frozen):
    baseline: Baseline
    coverage: Coverage | None


@dataclass(frozen=True)
class Outcome:
    library: str
    mutant: Mutant
    places: tuple[int | None, int | None]  # the mutated function's rank, without and with coverage


def variants(node: ast.AST) -> Iterator[ast.AST]:
    match node:
        case ast.Compare(left, [op], comparators) if type(op) in SWAPS:
            yield ast.Compare(left, [SWAPS[type(op)]()], comparators)
        case ast.BinOp(left, op, right) if type(op) in SWAPS:
            yield ast.BinOp(left, SWAPS[type(op)](), right)
        case ast.BoolOp(op, values):
            yield ast.BoolOp(SWAPS[type(op)](), values)
        case ast.AugAssign(target, op, value) if type(op) in SWAPS:
            yield ast.AugAssign(target, SWAPS[type(op)](), value)
        case ast.UnaryOp(ast.Not() | ast.USub(), operand):
            yield operand
        case ast.Constant(bool(value)):
            yield ast.Constant(not value)
        case ast.Constant(int(value)):
            yield ast.Constant(value + 1)
        case ast.Call(function, [first, second, *rest], keywords):
            yield ast.Call(function, [second, first, *rest], keywords)
        case ast.Expr(ast.Call()):
            yield ast.Pass()


def mutants_of(path: str, source: str) -> Iterator[Mutant]:
    lines = split_lines(source)
    functions = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.FunctionDef))
    for node in (node for function in functions for part in function.body for node in ast.walk(part)):
        if isinstance(node, ast.expr | ast.stmt) and node.lineno == node.end_lineno:
            old = lines[node.lineno - 1].encode()
            for variant in variants(node):
                new = ast.unparse(variant) if isinstance(variant, ast.stmt) else f"({ast.unparse(variant)})"
                text = old[: node.col_offset].decode() + new + old[node.end_col_offset :].decode()
                yield Mutant(path=path, line=node.lineno, text=text)


def run(*command: str | Path) -> None:
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def use_plain_pytest(cache: Path) -> None:
    """An environment without this project's pytest plugins, which would double each run's time."""
    environment = cache / "venv"
    if not (environment / "bin" / "pytest").exists():
        run(sys.executable, "-m", "venv", environment)
        run(environment / "bin" / "pip", "install", "--quiet", PYTEST)
    os.environ.pop("VIRTUAL_ENV", None)
    os.environ["PATH"] = f"{environment / 'bin'}{os.pathsep}{os.environ['PATH']}"


def fetch(library: str, cache: Path) -> Path:
    root = cache / library
    if not root.exists():
        name, _, version = library.rpartition("-")
        with tempfile.TemporaryDirectory(dir=cache) as folder:
            download = ("download", "--quiet", "--no-deps", "--no-binary", name, "--dest", folder)
            run(cache / "venv" / "bin" / "pip", *download, f"{name}=={version}")
            with tarfile.open(Path(folder, f"{library}.tar.gz")) as archive:
                archive.extractall(folder, filter="data")
            commit_all(Path(folder, library))
            Path(folder, library).rename(root)
    return root


def place(index: CodeIndex, mutant: Mutant, baseline: Baseline, coverage: Coverage | None) -> int | None:
    targets = choose_targets(index, GOAL, baseline.failures)
    passed = [test for result in baseline.results for test in result.passed]
    for number, suspect in enumerate(rank(index, GOAL, targets, passed=passed, coverage=coverage), 1):
        symbol = suspect.symbol
        is_function = symbol.kind in ("function", "method")
        if is_function and symbol.path == mutant.path and symbol.start <= mutant.line <= symbol.end:
            return number
    return None


def draw(root: Path, worktree: Worktree, seed: int) -> list[Mutant]:
    """Every mutant of the seed's half of the lines, shuffled, at most one a line."""
    paths = [p for p in sorted(worktree.blobs()) if p.startswith(LIBRARIES[root.name]) and p.endswith(".py")]
    sources = {path: (root / path).read_text("utf-8") for path in paths if not is_test_path(path)}
    found = [m for path, text in sources.items() for m in mutants_of(path, text) if m.line % 2 == seed % 2]
    random.Random(seed).shuffle(found)
    return list({(mutant.path, mutant.line): mutant for mutant in found}.values())


async def measure(library: str, cache: Path, seed: int, count: int) -> list[Outcome]:
    root = fetch(library, cache)
    outcomes: list[Outcome] = []
    with Worktree.acquire(Repository.discover(root), cache) as worktree:
        original = worktree.tree
        environment = await Environment.open(worktree, original, root, CheckSettings(), SandboxSettings())
        sound = (await gather(environment, original, cache)).baseline
        if not sound.results or any(result.status != "passed" for result in sound.results):
            sys.exit(f"The tests of {library} do not pass as published: {sound.failures or sound.warnings}")
        for mutant in draw(root, worktree, seed):
            lines = split_lines((root / mutant.path).read_text("utf-8"))
            lines[mutant.line - 1] = mutant.text
            worktree.restore(original)
            tree = worktree.write({mutant.path: "".join(lines).encode()})
            evidence = await gather(environment, tree, cache)
            if evidence.baseline.failures:
                index = CodeIndex(worktree, TreeSitterSyntax(), cache / "index")
                without = place(index, mutant, evidence.baseline, None)
                with_coverage = place(index, mutant, evidence.baseline, evidence.coverage)
                outcomes.append(Outcome(library, mutant, (without, with_coverage)))
            if len(outcomes) == count:
                break
    return outcomes


async def gather(environment: Environment, tree: str, cache: Path) -> Evidence:
    """What `Checker` would find, without its reruns for flaky tests, which would double the time."""
    file = cache / "evidence" / f"{tree}.json"
    if file.exists():
        return Evidence.model_validate_json(file.read_bytes())
    with environment.holding(tree):
        results = [await environment.run(tree, check, LIMITS) for check in environment.checks]
        baseline = Baseline(results=tuple(results))
        coverage = await measure_coverage(environment, tree, [failure.id for failure in baseline.failures])
    evidence = Evidence(baseline=baseline, coverage=coverage)
    file.parent.mkdir(exist_ok=True)
    file.with_suffix(".part").write_text(evidence.model_dump_json(), "utf-8")
    file.with_suffix(".part").replace(file)
    return evidence


def share(outcomes: list[Outcome], column: int, top: int) -> float:
    return sum((outcome.places[column] or top + 1) <= top for outcome in outcomes) / len(outcomes)


def report(outcomes: list[Outcome]) -> None:
    print("| Library | Mutants | Top 1 | Top 3 | Top 1, coverage | Top 3, coverage |")
    print("|---|---|---|---|---|---|")
    for library in (*LIBRARIES, "all"):
        rows = [outcome for outcome in outcomes if library in (outcome.library, "all")]
        shares = " | ".join(f"{share(rows, column, top):.0%}" for column in (0, 1) for top in (1, 3))
        print(f"| {library} | {len(rows)} | {shares} |")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seed", type=int, default=2)
    parser.add_argument("--mutants", type=int, default=34, help="for each library")
    parser.add_argument("--cache", type=Path, default=user_cache_path("ruchat") / "localization")
    parser.add_argument("--misses", action="store_true", help="list the mutants outside the top 3")
    options = parser.parse_args()
    if options.mutants < 1:
        parser.error("--mutants must be at least 1")
    cache = options.cache.resolve()
    cache.mkdir(parents=True, exist_ok=True)
    use_plain_pytest(cache)
    outcomes = [
        outcome
        for library in LIBRARIES
        for outcome in asyncio.run(measure(library, cache, options.seed, options.mutants))
    ]
    report(outcomes)
    for outcome in outcomes if options.misses else []:
        if not all(place and place <= 3 for place in outcome.places):
            print(outcome.places, f"{outcome.mutant.path}:{outcome.mutant.line}", outcome.mutant.text.strip())
    return 0 if share(outcomes, 1, 3) >= TARGET else 1


if __name__ == "__main__":
    sys.exit(main())
