"""The project's commands, throw-away scripts, and what `setup` adds to a change."""

import asyncio
import json
import shutil
import sys
from types import SimpleNamespace

import pytest

from ruchat.backlog.merging import fault_in, judge
from ruchat.config.settings import Settings
from ruchat.core.checks import SandboxSettings
from ruchat.core.events import ApprovalAsked, Judged, ModelAnswered, ToolRan
from ruchat.git.repository import Repository
from ruchat.sandbox.probe import probe
from tests.support.agent import APPROVE, CALC, FIX, run_agent
from tests.support.calls import FINISH, MEND, call, replace
from tests.support.repos import git, make_repo, write
from tests.support.teams import example

CHECK = "grep -q 'a + b' calc.py"
MANAGE = """\
# Stands in for Django.
import pathlib

model = pathlib.Path("calc.py").read_text().splitlines()[1].strip()
known = sorted(pathlib.Path("migrations").glob("0*.py"))
if not known or repr(model) not in known[-1].read_text():
    pathlib.Path(f"migrations/000{len(known) + 1}.py").write_text(f"STATE = {model!r}\\n")
"""
UNMIGRATED = {"calc.py": CALC, "manage.py": MANAGE, "migrations/__init__.py": ""}
MIGRATED = UNMIGRATED | {"migrations/0001.py": "STATE = 'return a - b'\n"}
MIGRATE = f"{sys.executable} manage.py makemigrations"
contained = pytest.mark.skipif(probe(SandboxSettings()).method != "bubblewrap", reason="needs bubblewrap")


@pytest.fixture
def project(tmp_path):
    return lambda files={}: make_repo(tmp_path / "project", {"calc.py": CALC} | files)


def work(repo, *replies, **options):
    options = options if "no_check" in options else {"check": CHECK} | options
    return run_agent(repo, {"Worker": replies, "Critic_0": [APPROVE]}, **options)


def command(name):
    return call("run_command", name=name)


def python(code):
    return call("run_script", language="python", code=code)


def results(run, tool):
    return [each.result for each in run.of(ToolRan) if each.tool == tool]


def system_texts(run):
    asked = (each.request for each in run.of(ModelAnswered) if each.request.role == "Worker")
    return {request.messages[0].content for request in asked}


def test_what_a_command_writes_joins_the_draft_but_for_secrets_links_and_caches(project):
    line = (
        "echo new > new.txt; printf '\\0\\1' > blob; rm old.txt; pwd; ls -d /bin/sh; echo k > .env;"
        " echo x > a.log; ln -s calc.py link; mkdir __pycache__; touch __pycache__/a; exit 3"
    )
    repo = project(
        {"old.txt": "old\n", ".gitignore": "*.log\n", "ruchat.toml": f"commands.gen = {json.dumps(line)}"}
    )
    run = work(repo, command("gen"), MEND, FINISH, no_check=True)

    assert run.result.files == ("blob", "calc.py", "new.txt", "old.txt")
    assert results(run, "run_command")[0]["message"].startswith("Exit status 3.\n.\n…/bin/sh")


def test_a_draft_adds_and_changes_no_command(project):
    repo = project({"ruchat.toml": "[commands]\ngen = 'echo one'\n"})
    edited = replace("ruchat.toml", "'echo one'", "'echo two'\nmine = 'true'")
    run = work(repo, edited, command("mine"), command("gen"), MEND, FINISH)

    unknown, ran = results(run, "run_command")
    assert (
        "commands: gen." in unknown["message"] and ran["message"] == "Exit status 0.\none\nNo file changed."
    )
    [system] = system_texts(run)
    assert "gen runs `echo one`" in system


@pytest.mark.skipif(not shutil.which("npm"), reason="needs npm")
def test_a_draft_does_not_change_the_script_that_a_command_names(project):
    repo = project({"package.json": '{"scripts": {"gen": "touch one"}}\n'})
    edited = replace("package.json", "one", "two")
    run = work(repo, edited, command("gen"), MEND, FINISH, commands={"gen": "npm run gen"})
    assert run.result.files == ("calc.py", "one", "package.json")


def test_a_command_meets_the_fence_the_guards_and_a_time_limit(project):
    lines = {
        "far": "touch far.txt",
        "bad": "echo 'def (' >> calc.py",
        "slow": "echo '#' >> calc.py; sleep 60",
    }
    run = work(
        project(), *map(command, lines), MEND, FINISH, commands=lines, files=["calc.py"], check_timeout=2
    )

    far, bad, slow = results(run, "run_command")
    assert (far["kind"], bad["kind"], slow["files"]) == ("out_of_scope", "syntax", [])
    assert "time limit" in slow["message"] and run.result.files == ("calc.py",)


def test_the_configured_formatter_gets_only_the_changed_files(project):
    repo = project({"pyproject.toml": "[tool.ruff.format]\n", "ugly.py": "x=1\n"})
    run = work(repo, command("format"), replace("calc.py", "a - b", "a+b"), command("format"), FINISH)
    assert (run.result.evidence, run.result.files) == ("fixed", ("calc.py",))


def test_without_a_command_the_tool_is_not_listed(project):
    run = work(project({"pyproject.toml": "[tool.ruff]\n[tool.ruff.lint]\n"}), MEND, FINISH)
    assert "run_command" not in system_texts(run).pop()


def test_a_users_tool_keeps_its_name(project):
    tools = {
        name: {"description": "Mine.", "command": ["echo", "mine"]} for name in ("run_command", "run_script")
    }
    run = work(project(MIGRATED), *map(call, tools), MEND, FINISH, tools=tools)
    assert [results(run, name) for name in tools] == [["mine"], ["mine"]]


def test_makemigrations_is_found_and_a_users_entry_wins(project):
    repo = project(MIGRATED)
    replies = MEND, command("makemigrations"), FINISH
    assert work(repo, *replies).result.files == ("calc.py", "migrations/0002.py")
    assert work(repo, *replies, commands={"makemigrations": "touch own"}).result.files == ("calc.py", "own")


@contained
def test_a_script_sees_the_draft_and_nothing_hidden_and_leaves_nothing(project, tmp_path):
    hidden = {".env": "K=1", "private.txt": "p", ".ruchatignore": "private.txt\n"}
    main = project(hidden | {".gitignore": "local.cfg\n*.log\n"})
    git(main, "worktree", "add", "-q", str(repo := tmp_path / "linked"))
    write(repo, {"local.cfg": "c"})
    look = python(
        "import os, calc\nprint(calc.add(2, 3), sorted(os.listdir()))\n"
        f"print(os.path.exists({str(main / '.git/HEAD')!r}), os.path.exists({str(main / '.env')!r}))\n"
        "open('a.log', 'w'), open('calc.py', 'w')"
    )
    options = {"link": ["local.cfg"], "sandbox": {"readable": [str(tmp_path)]}}
    run = work(repo, MEND, look, FINISH, check=f"{CHECK} && test ! -e a.log", **options)

    listing = [".gitignore", ".ruchatignore", "calc.py", "ruchat_script.py"]
    assert results(run, "run_script") == [f"Exit status 0.\n5 {listing}\nFalse False"]
    assert (run.result.evidence, run.result.files) == ("fixed", ("calc.py",))


@pytest.mark.skipif(not shutil.which("node"), reason="needs node")
def test_a_script_imports_installed_packages_in_either_style(project):
    repo = project({"package.json": "{}", "node_modules/kept/index.js": "module.exports = 4"})
    write(repo, {"node_modules/added/index.js": "module.exports = 3"})
    codes = "console.log(require('kept'))", "import n from 'added'\nconsole.log(n)"
    scripts = [call("run_script", language="js", code=code) for code in codes]
    run = work(repo, *scripts, MEND, FINISH, sandbox={"scripts": True})
    assert results(run, "run_script") == ["Exit status 0.\n4", "Exit status 0.\n3"]


@pytest.mark.parametrize("opts_in", [False, True])
def test_without_bubblewrap_scripts_need_the_users_leave(project, opts_in):
    run = work(project(), python("print(6 * 7)"), MEND, FINISH, sandbox={"mode": "off", "scripts": opts_in})
    assert ("run_script" in system_texts(run).pop()) == opts_in
    assert results(run, "run_script") == ["Exit status 0.\n42"] * opts_in


def test_the_migration_that_the_checks_ran_with_is_reviewed_and_committed(project):
    repo = project(MIGRATED)
    build = "mkdir -p dist; cp calc.py dist/$(cksum < calc.py | cut -c1-6).py; cp calc.py built"
    run = work(repo, FIX, setup=[MIGRATE, build], check=f"touch litter; {CHECK}")

    assert run.result.files == ("calc.py", "migrations/0002.py")
    assert "a + b" in git(repo, "show", f"{run.result.commit}:migrations/0002.py")
    assert "STATE = 'return a + b'" in run.seen_by("Critic_0")[0]


def test_a_migration_that_the_base_lacks_too_is_put_up_for_approval(project):
    run = work(project(UNMIGRATED), MEND, FINISH, setup=[MIGRATE], order={"approve": True})
    assert "+STATE = 'return a + b'" in run.of(ApprovalAsked)[0].text


def test_a_tracked_file_that_setup_rewrites_follows_the_change_but_a_stamp_does_not(project):
    repo = project({"copy.txt": "stale\n", "stamp": "0\n"})
    run = work(repo, FIX, setup=["cp calc.py copy.txt; od -An -N8 /dev/urandom > stamp"])
    assert run.result.files == ("calc.py", "copy.txt")


def test_the_fence_fails_a_change_that_needs_a_migration_and_no_other(project):
    repo = project(UNMIGRATED)
    run = work(repo, FIX, setup=[MIGRATE], files=["calc.py"])
    [failure] = run.of(Judged)[0].judgement.regressed
    assert (
        run.result.commit is None and "migrations/0001.py" in failure.summary and "--file" in failure.summary
    )

    unrelated = replace("calc.py", "a * 2", "a + a")
    run = work(repo, unrelated, FINISH, setup=[MIGRATE], files=["calc.py"], check="grep 'a + a' calc.py")
    assert run.result.files == ("calc.py",)


def test_a_sub_team_hands_back_its_migration(project):
    run = work(project(MIGRATED), FIX, setup=[MIGRATE], check=CHECK, team=example("escalate"))
    assert run.result.files == ("calc.py", "migrations/0002.py")


def test_a_merge_that_lacks_its_migration_is_faulted(project):
    repo = project(MIGRATED)
    write(repo, {"calc.py": CALC.replace("a - b", "a + b")})
    repository, task = Repository.discover(repo), SimpleNamespace(checks=[CHECK], tests=[], goal="", files=[])
    start = repository.snapshot()
    judging = judge(repository, Settings(setup=MIGRATE), task, start.head_tree, start.tree, ())
    assert "migrations/0002.py" in fault_in(asyncio.run(judging))


def test_a_hook_cannot_make_the_commit_lack_a_migration(project):
    repo = project(MIGRATED)
    hook = repo / ".git/hooks/pre-commit"
    write(
        repo, {".git/hooks/pre-commit": "#!/bin/sh\nsed -i 's/a + b$/a + b + 0/' calc.py\ngit add calc.py\n"}
    )
    hook.chmod(0o755)
    run = work(repo, FIX, setup=[MIGRATE])
    assert run.result.commit is None and "migrations/0003.py" in run.context.attempts[0].hook_output


@pytest.mark.parametrize("is_tracked", [False, True])
def test_environments_serve_the_checks_and_are_never_offered(project, is_tracked):
    installed = {
        "tools/py/pyvenv.cfg": "",
        "tools/py/lib/far.py": "def needle(): ...\n",
        "conda/conda-meta/history": "needle\n",
        "web/deep/node_modules/x/index.js": "function needle() {}\n",
    }
    repo = project(installed if is_tracked else {})
    write(repo, installed)
    looks = call("grep", pattern="def needle|needle\\(\\) |^needle"), call("list_dir", path=".")
    run = work(repo, *looks, MEND, FINISH, check=f"cat {' '.join(installed)} > /dev/null && {CHECK}")

    seen = str([*results(run, "grep"), *results(run, "list_dir")])
    assert "calc.py" in seen and not any(word in seen for word in ("tools", "conda", "web"))
    assert (run.result.evidence, run.result.files) == ("fixed", ("calc.py",))
    assert run.context.spec.snapshot.dirty is False
