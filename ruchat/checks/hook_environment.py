"""Lets commit hooks find in the worktree what they find in the checkout."""

import os
import re
from dataclasses import replace

from ruchat.checks.pythons import installed_folders
from ruchat.checks.runner import Project, python_folders
from ruchat.checks.runners import all_runners
from ruchat.core.checks import CheckSettings
from ruchat.git.hooks import Hooks, HookSources
from ruchat.git.worktree import Worktree
from ruchat.sandbox.links import StandIns, find_links, real

# These would reinstall the user's packages, aimed at the worktree.
_VARIABLES = {"UV_NO_SYNC": "1", "npm_config_verify_deps_before_run": "false"}
_VARIABLES |= {"pnpm_config_verify_deps_before_run": "false"}


def hooks_for(worktree: Worktree, sources: HookSources, settings: CheckSettings, seconds: float) -> Hooks:
    if not sources.scripts:
        return Hooks(seconds=seconds)
    project, checkout, tree = (
        Project(worktree, worktree.repository.root),
        worktree.repository.root,
        worktree.path,
    )
    words = set(re.findall(r"[\w.-]+", sources.text)) - {".git"}
    named = [each.name for each in checkout.iterdir() if each.name in words and each.is_file()]
    scripts = [path for path in sources.scripts if not path.startswith(("..", ".git/"))]
    needed = [path for runner in all_runners() for path in runner.links(project)]
    names = [*installed_folders(project, checkout), *needed, *settings.link, *named, *scripts]
    links = find_links(
        [name for name in names if not (tree / name).is_file()], checkout, real(tree), [checkout]
    )
    links = [replace(link, pointer=link.pointer or link.source.is_file()) for link in links]
    variables = dict(_VARIABLES)
    if words & {"pytest", "unittest"}:  # an editable install would have them test the checkout
        folders = [tree / folder / inner for folder in python_folders(project) for inner in ("src", "")]
        variables["PYTHONPATH"] = os.pathsep.join([*map(str, folders), os.environ.get("PYTHONPATH", "")])
    return Hooks(False, seconds, variables, StandIns(links, real(tree), mounted=False).in_place)
