"""The example plugin and the example tools, really loaded."""

import asyncio
import json
import shutil
import sys
import tomllib

import pytest

import ruchat
from ruchat.backlog.merging import checker_for
from ruchat.bench.screening import ScratchClone, read_commit
from ruchat.config.layers import load_settings
from ruchat.config.settings import Settings, config_dir
from ruchat.core import events as e
from ruchat.core.errors import UsageError
from ruchat.doctor import checks as doctor_checks
from ruchat.git.repository import Repository
from ruchat.teams.plugins import load_extensions, load_runners
from tests.support.agent import CALC, FIX, edit, run_agent
from tests.support.fake_ollama import FakeOllama
from tests.support.repos import git, make_repo, write
from tests.support.teams import CONFIGS, team_file

NO_PRINTS = """
extends = "solo"
stages.Checks.next.passed = "Tidy"
[stages.Tidy]
kind = "no_prints"
next.passed = "Commit"
next.failed = { to = "Worker", max = 1 }
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Lays a package out as pip would."""

    def install(name, target, files):
        site = tmp_path / f"site-{name}"
        metadata = {
            f"{name}-1.dist-info/METADATA": f"Name: {name}\nVersion: 1\n",
            f"{name}-1.dist-info/entry_points.txt": f"[ruchat.plugins]\n{name} = {target}\n",
        }
        write(site, files | metadata)
        monkeypatch.syspath_prepend(site)

    return install


@pytest.fixture
def example(install):
    project = tomllib.loads((CONFIGS / "plugin/pyproject.toml").read_text())["project"]
    [(name, target)] = project["entry-points"]["ruchat.plugins"].items()
    install(name, target, {"ruchat_example.py": (CONFIGS / "plugin/ruchat_example.py").read_text()})
    write(config_dir(), {"config.toml": "plugins = ['example']"})


@pytest.fixture
def declared():
    shutil.copytree(CONFIGS / "tools", config_dir())


def answers(repo, *calls, **settings):
    """What the Worker is told for each of its calls."""
    run = run_agent(repo, {"Worker": [*calls, FIX]}, team="solo", no_check=True, **settings)
    assert run.result.status == "committed"
    last = run.of(e.ModelAnswered)[-1].request
    return [each.content.partition("\n\nInstead of")[0] for each in last.messages if each.tool_name]


def module(body, imports=""):
    text = f'(module {imports} (memory (export "memory") 1) (func (export "_start") {body}))'
    write(config_dir(), {"m.wat": text})
    return {"tools": {"mine": {"description": "", "wasm": "m.wat", "memory_mb": 1, "fuel": 10_000}}}


def test_a_plugins_tool_is_typed_and_offered(calc, example):
    found, refused = answers(
        calc, {"tool": "find_marks", "mark": "'hi'", "limit": "1"}, {"tool": "find_marks", "limit": "many"}
    )
    assert found == "other.py:2: return 'hi'" and "limit: Input should be a valid integer" in refused


def test_a_plugins_stage_sends_the_worker_back_and_its_hook_hears_the_end(calc, example, capsys):
    noisy = edit("calc.py", "    return a - b", "    print(a)\n    return a + b")
    run = run_agent(calc, {"Worker": [noisy, FIX]}, team=team_file(calc, NO_PRINTS))
    assert "Remove `print(a)`." in run.seen_by("Worker")[1]
    assert "print" not in git(calc, "show", f"{run.result.commit}:calc.py")
    assert f"Run {run.result.run} is committed." in capsys.readouterr().err


@pytest.fixture
def documented(tmp_path, monkeypatch):
    make_repo(tmp_path / "paper", {"calc.py": CALC, "README.md": ">>> import calc\n>>> calc.add(2, 3)\n5\n"})
    return tmp_path / "paper"


def test_a_plugins_runner_proves_a_fix(documented, example):
    run = run_agent(documented, {"Worker": [FIX]}, team="solo")
    assert (run.result.status, run.result.evidence) == ("committed", "fixed")
    assert "README.md::README.md" in run.seen_by("Worker")[0]


def test_a_plugins_runner_serves_merges_the_doctor_and_the_bench(documented, example):
    repository, settings = Repository.discover(documented), load_settings(documented)
    write(documented, {"calc.py": CALC.replace("a - b", "a + b")})
    git(documented, "commit", "-qam", "Add")
    with checker_for(repository, settings, ()) as (checker, worktree):
        (merged,) = asyncio.run(checker.baseline(worktree.tree)).results
    with ScratchClone.open(repository, settings) as clone:
        commit = read_commit(repository.git, repository.git.resolve("HEAD"))
        (screened,) = clone.run_tests(commit, commit.parents[0])
    (note,) = asyncio.run(doctor_checks.run(repository, repository.root, settings, load_runners(settings)))
    assert (merged.status, screened.status) == ("passed", "failed") and note.detail.startswith(
        "readme: 1 pass"
    )


@pytest.mark.parametrize(
    "method", ["def detect(self, project):\n        yield", "async def preamble(*_):\n       "]
)
def test_a_runner_that_raises_is_named(calc, install, monkeypatch, method):
    source = f"import ruchat\nclass R(ruchat.Runner):\n    name = 'r'\n    {method} 1 / 0\n"
    install("shaky", "shaky:register", {"shaky.py": source + "def register(r):\n    r.runner(R)"})
    monkeypatch.delitem(sys.modules, "shaky", raising=False)
    with (
        checker_for(Repository.discover(calc), Settings(plugins=["shaky"]), ()) as (checker, worktree),
        pytest.raises(UsageError, match=r"plugin 'shaky' failed in its runner.*ZeroDivisionError"),
    ):
        asyncio.run(checker.baseline(worktree.tree))


def test_a_plugins_backend_answers(calc, example):
    with FakeOllama() as server:
        choice = {"message": {"content": FIX}, "finish_reason": "stop"}
        server.overrides["/v1/models"] = 200, {"data": [{"id": "local-coder"}]}
        server.overrides["/v1/chat/completions"] = 200, {"choices": [choice]}
        result = run_agent(calc, team="solo", backend="openai-compatible", host=server.url).result
    assert (result.status, result.model) == ("committed", "local-coder") and result.usage.tokens > 0


def test_a_plugins_vector_store_is_filled_and_searched(tmp_path, example):
    from ruchat.retrieval.stores import open_store

    settings = load_settings(tmp_path, flags={"vector_store": "json"})
    store = open_store(settings, tmp_path)
    assert store.create("code")
    store.upsert("code", ["east", "north"], [[1, 0], [0, 1]])
    store.close()
    assert open_store(settings, tmp_path).nearest("code", [0.1, 0.9], 1) == ["north"]
    with pytest.raises(ruchat.RuchatError, match="plugin 'example'"):
        store.count("absent")


def test_an_installed_plugin_does_nothing_until_it_is_enabled(calc, example):
    with pytest.raises(UsageError, match="no kind 'no_prints'"):
        run_agent(calc, {}, team=team_file(calc, NO_PRINTS), plugins=[])


@pytest.mark.parametrize(
    "text", ["plugins = ['example']", "backend = 'x'", "tools.t = { description = '', command = ['ls'] }"]
)
def test_a_repository_enables_nothing(calc, text):
    write(calc, {"ruchat.toml": text})
    with pytest.raises(UsageError, match="a repository's settings cannot set"):
        load_settings(calc)


@pytest.mark.parametrize(
    ("name", "source", "said"),
    [
        ("unloadable", "import nothing_like_it", "ModuleNotFoundError"),
        ("leaving", "def register(r):\n    raise SystemExit(1)", "SystemExit"),
        ("nameless", "import ruchat\ndef register(r):\n    r.runner(ruchat.Runner)", "'shell' already"),
        ("usurping", "def grep(tree): ...\ndef register(r):\n    r.tool(grep)", "tool 'grep' already"),
    ],
)
def test_a_broken_plugin_is_named(install, name, source, said):
    install(name, f"{name}:register", {f"{name}.py": source})
    with pytest.raises(UsageError, match=f"plugin '{name}' is broken.*{said}"):
        load_extensions(Settings(plugins=[name]))


def test_a_hook_that_fails_is_named_once_and_the_run_goes_on(calc, install):
    install("clumsy", "clumsy:register", {"clumsy.py": "def register(r):\n    r.hook(lambda event: 1 / 0)"})
    result = run_agent(calc, {"Worker": [FIX]}, plugins=["clumsy"], no_check=True).result
    assert result.status == "committed" and sum("'clumsy'" in each for each in result.warnings) == 1


def test_a_commands_arguments_stay_text(calc, declared):
    write(calc, {".env": "TOKEN=1\n"})
    counted, injected, secret = answers(
        calc,
        {"tool": "count_matches", "pattern": "^def", "path": "calc.py"},
        {"tool": "count_matches", "pattern": "$(echo def)", "path": "calc.py"},
        {"tool": "count_matches", "pattern": ".", "path": ".env"},
    )
    assert counted == "2" and injected.startswith("0\n") and secret.startswith("Refused")


def test_a_command_takes_no_option_and_leaves_no_file(calc):
    tools = {"make": {"description": "", "command": ["touch", "{name}"], "parameters": {"name": "string"}}}
    said = answers(calc, {"tool": "make", "name": "--help"}, {"tool": "make", "name": "litter"}, tools=tools)
    assert "read as an option" in said[0] and not said[1].startswith("Refused")
    assert "litter" not in git(calc, "ls-tree", "-r", "ruchat/fix-add-returns-sum") + git(
        calc, "status", "-s"
    )


@pytest.mark.parametrize(
    ("tool", "said"),
    [
        ({"command": "ls -l"}, "valid tuple"),
        ({"command": ["{x}"]}, "program is fixed"),
        ({"command": ["ls", "{x}"]}, "not among"),
    ],
)
def test_a_loose_command_is_refused(tmp_path, tool, said):
    write(config_dir(), {"config.json": json.dumps({"tools": {"t": {"description": "", **tool}}})})
    with pytest.raises(UsageError, match=f"tools.t.*{said}"):
        load_settings(tmp_path)


def test_a_module_reads_the_worktree_and_nothing_else(calc, declared):
    write(calc, {".env": "TOKEN=1\n"})
    git(calc, "add", ".env")
    git(calc, "commit", "-qm", "A secret")
    calls = ({"tool": "first_lines", "path": path} for path in ("other.py", ".env", "../../tree/.env"))
    shown, *refused = answers(calc, *calls)
    assert shown.startswith("def greet") and all(
        each.strip().startswith("[It ended with exit") for each in refused
    )


def test_a_module_runs_out_of_fuel(calc):
    assert "fuel" in answers(calc, {"tool": "mine"}, **module("(loop $l (br $l))"))[0]


def test_a_module_gets_no_more_memory(calc):
    leave = '(import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))'
    body = "(if (i32.lt_s (memory.grow (i32.const 32)) (i32.const 0)) (then (call $exit (i32.const 7))))"
    assert "exit code 7" in answers(calc, {"tool": "mine"}, **module(body, leave))[0]


def test_a_module_cannot_write(calc):
    imports = (
        '(import "wasi_snapshot_preview1" "path_create_directory"'
        "(func $make (param i32 i32 i32) (result i32)))"
        '(import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32))) (data (i32.const 0) "new")'
    )
    body = "(call $exit (call $make (i32.const 3) (i32.const 0) (i32.const 3)))"
    assert "exit code 63" in answers(calc, {"tool": "mine"}, **module(body, imports))[0]  # not permitted


ENDLESS = """
import sqlite3, threading
own = sqlite3.connect(":memory:")  # usable only on the thread that made it

def stuck(situation):
    threading.Event().wait()

def register(registry):
    registry.hook(lambda event: own.execute("SELECT 1") and event["kind"] == "planned" and stuck(None))
    registry.stage(stuck)
"""


def test_a_hook_that_never_ends_is_dropped_and_the_change_lands(calc, install, monkeypatch):
    install("endless_hook", "endless_hook:register", {"endless_hook.py": ENDLESS})
    monkeypatch.setattr("ruchat.teams.plugins.HOOK_SECONDS", 2)
    result = run_agent(calc, {"Worker": [FIX]}, no_check=True, plugins=["endless_hook"]).result
    assert result.status == "committed" and "took over 2 seconds" in " ".join(result.warnings)


def test_a_stage_that_never_ends_keeps_to_the_time_budget(calc, install):
    install(
        "endless_stage", "endless_stage:register", {"endless_stage.py": ENDLESS.replace("registry.hook", "")}
    )
    team = calc.parent / "stuck.toml"
    team.write_text(NO_PRINTS.replace("no_prints", "stuck"))
    settings = {"no_check": True, "plugins": ["endless_stage"], "team": str(team), "max_seconds": 3}
    assert run_agent(calc, {"Worker": [FIX]}, **settings).of(e.BudgetSpent)
