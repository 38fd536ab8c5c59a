import json

import pytest

from ruchat.git.hooks import HookSources
from ruchat.git.repository import Repository
from tests.support.agent import FIX, edit, run_agent
from tests.support.checkouts import commit, install_hook
from tests.support.repos import git, write
from tests.support.running import approved, resumed


def agent(repo, reply=FIX, **settings):
    return run_agent(repo, {"Worker": [reply]}, no_check=True, **settings).result


def test_a_hook_finds_the_checkouts_tools(calc):
    commit(calc, {".gitignore": "node_modules/\n.venv/\nlocal.cfg\n"})
    write(calc, {".venv/pyvenv.cfg": "", "local.cfg": ""})
    for folder in ("node_modules/.bin", ".venv/bin"):
        install_hook(calc, 'grep -q "a + b" calc.py', "lint", folder)
    install_hook(calc, "node_modules/.bin/lint && .venv/bin/lint && cat local.cfg && git add -A")
    result = agent(calc)
    assert (result.status, result.files) == ("committed", ("calc.py",))


@pytest.mark.parametrize("script", ["exit 1", "sleep 600"])
def test_a_change_that_a_hook_holds_up_is_kept_and_there_are_ways_on(calc, script):
    install_hook(calc, script)
    result = agent(calc, hook_timeout=1)
    assert (result.status, result.files) == ("failed", ("calc.py",)) and "--no-verify" in result.hints[0]
    assert ("did not end within 1 seconds" in result.reason) == ("sleep" in script)
    assert agent(calc, no_verify=True).status == "committed"
    install_hook(calc, "true")
    again = resumed(calc, result.run).result
    assert (again.status, again.hints) == ("committed", ())


def test_a_post_commit_hook_that_hangs_costs_no_commit(calc):
    install_hook(calc, "sleep 600", "post-commit")
    assert agent(calc, hook_timeout=1).status == "committed"


def test_a_change_to_a_hooks_script_waits_for_approval_before_any_runs(calc, tmp_path):
    commit(calc, {"tools/lint.sh": "true\n"})
    install_hook(calc, "sh tools/lint.sh")
    result = agent(calc, FIX + edit("tools/lint.sh", "true", f"touch '{tmp_path}/ran'"))
    assert result.status == "waiting" and "tools/lint.sh" in result.warnings[-1]
    assert not (tmp_path / "ran").exists()
    assert approved(calc).result.status == "committed" and (tmp_path / "ran").exists()


def package(**changes):
    return json.dumps(
        {"scripts": {"lint": "node tools/lint.js", "start": "node app.js"}, "version": "1"} | changes
    )


@pytest.mark.parametrize(
    ("path", "text", "is_the_hooks"),
    [
        ("tools/lint.js", "1", True),
        ("tools/inner.py", "1", True),
        (".husky/pre-commit", "1", True),
        ("eslint.config.mjs", "1", True),
        ("Makefile", "1", True),
        ("package.json", package(**{"lint-staged": {"*": "x"}}), True),
        ("package.json", package(version="2"), False),
        ("app.js", "1", False),
        ("calc.py", "1", False),
    ],
)
def test_what_belongs_to_the_hooks(calc, path, text, is_the_hooks):
    makefile = "tidy:\n\t@python3 tools/inner.py\nrun:\n\tpython calc.py\n"
    scripts = dict.fromkeys(["tools/lint.js", "tools/inner.py", "app.js"], "")
    commit(calc, {"package.json": package(), "Makefile": makefile, **scripts})
    install_hook(calc, "npm run lint && make tidy && ruff check calc.py")
    repository = Repository.discover(calc)
    sources, before = HookSources.of(repository), git(calc, "rev-parse", "HEAD^{tree}")
    write(calc, {path: text})
    assert sources.changed(repository, before, repository.snapshot().tree) == [path] * is_the_hooks
