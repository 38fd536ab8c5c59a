"""Sets a small project up with the real tools, as its user would, from what .ci/run has fetched."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support.live import require_program, unavailable

TOOLS = Path(__file__).parents[2] / ".tools"


def fetched(name):
    return TOOLS / name if (TOOLS / name).is_dir() else unavailable(f".ci/run installs {name} in .tools")


def in_terminal(root, program, *arguments, **env):
    done = subprocess.run(
        [require_program(program), *arguments], cwd=root, env=os.environ | env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


def install_wheels(root, *names):
    """Into the project's .venv, which is made if need be."""
    in_terminal(root, "uv", "venv", "--allow-existing", "--no-project", "--python", sys.executable)
    wheels = ("--offline", "--no-index", "--find-links", fetched("wheels"))
    in_terminal(root, "uv", "pip", "install", "--python", ".venv", *wheels, *names)


def install_modules(root, name):
    modules = fetched(name) / "node_modules"
    copy = os.link if modules.stat().st_dev == root.stat().st_dev else shutil.copy2
    shutil.copytree(modules, root / "node_modules", symlinks=True, copy_function=copy, dirs_exist_ok=True)


def stamps(*paths):
    """Differs once anything there has been written."""
    return {each: each.lstat().st_mtime_ns for path in paths for each in (path, *path.rglob("*"))}


def evidence_of_fix(project, path):
    """Each project's bug is an `a - b` that should add."""
    return project.judge({path: (project.root / path).read_text().replace("a - b", "a + b")}).evidence
