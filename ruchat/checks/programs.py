"""What a model may start besides the checks: commands, linters and throw-away scripts."""

import json
import os
import posixpath
import re
import shlex
import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase, translate
from functools import cached_property
from pathlib import Path

from ruchat.checks.environment import Timeouts, execute, place_of
from ruchat.checks.runner import PYTHON, SCRIPT, Check, Project, Runner, outermost, within
from ruchat.checks.runners import all_runners
from ruchat.checks.toolchain import Toolchain, generated_modules
from ruchat.core.checks import CheckSettings, Language, SandboxSettings
from ruchat.core.repository import Files, is_secret_path
from ruchat.core.text import clip, plain, regex
from ruchat.git import trees
from ruchat.git.hidden import hidden_among, installed_among
from ruchat.git.view import remove
from ruchat.git.worktree import Worktree, content_of, tree_with, written_to
from ruchat.sandbox.probe import probe
from ruchat.sandbox.sandbox import Place, Sandbox

_WEB = (*SCRIPT, ".json", ".jsonc", ".css")
_PRETTIER = (*_WEB, ".scss", ".less", ".html", ".vue", ".svelte", ".md", ".mdx", ".yaml", ".yml", ".graphql")
_C = (".c", ".h", ".cc", ".hh", ".cpp", ".hpp", ".cxx", ".hxx", ".cu", ".m", ".mm")
_RUFF = "ruff format --no-cache --force-exclude"
_PYPROJECT, _HOOKS = "pyproject.toml", ".pre-commit-config.yaml"
# Many projects only lint with ruff, and its formatter would restyle them.
_NO_LINT = r"\A(?![\s\S]*^(?:\[(?:tool\.ruff\.)?lint|(?:lint\.|extend-)?select\b))[\s\S]*?"
_RUFF_ALONE = {_PYPROJECT: rf"{_NO_LINT}^\[tool\.ruff\]", "ruff.toml": _NO_LINT, ".ruff.toml": _NO_LINT}
_RUFF_FORMATS = {_PYPROJECT: r"^\[tool\.ruff\.format", "*ruff.toml": r"^\[format", _HOOKS: "ruff-format"}
_RUFF_FORMATS |= dict.fromkeys(("Makefile", "tox.ini"), "ruff format")
_BIOME_FORMATS = r'\A(?![\s\S]*"formatter"\s*:\s*\{\s*"enabled"\s*:\s*false)'
_PRETTIER_IS_SET = {".prettierrc*": "", "prettier.config.*": "", "package.json": r'"prettier["\s]'}

# A line, the files that it formats, and what shows that it is configured: a file's name, and a text in it.
# A file goes to the first that fits.
_FORMATTERS: tuple[tuple[str, tuple[str, ...], dict[str, str]], ...] = (
    (_RUFF, PYTHON, _RUFF_FORMATS),
    ("black --quiet", PYTHON, {_PYPROJECT: r"^\[tool\.black\]", _HOOKS: r"id: black\s*$"}),
    (_RUFF, PYTHON, _RUFF_ALONE),
    ("biome format --write --no-errors-on-unmatched", _WEB, {"biome.json*": _BIOME_FORMATS}),
    ("prettier --write --ignore-unknown", _PRETTIER, _PRETTIER_IS_SET),
    ("rustfmt --edition {edition}", (".rs",), {"Cargo.toml": ""}),
    ("gofmt -w", (".go",), {"go.mod": ""}),
    ("clang-format -i", _C, {"[._]clang-format": ""}),
)

_RUFF_CHECK = "ruff check --no-cache --no-fix --output-format=concise {paths}"
# A file that configures a linter, what it must hold, the files that it reads, and its command.
_LINTERS = (
    (("ruff.toml", ".ruff.toml"), "", ".py", _RUFF_CHECK),
    (("pyproject.toml",), "[tool.ruff", ".py", _RUFF_CHECK),
    ((".flake8", "setup.cfg", "tox.ini"), "[flake8]", ".py", "flake8 {paths}"),
    (("mypy.ini", "setup.cfg"), "[mypy]", ".py", "mypy {paths}"),
    (("pyproject.toml",), "[tool.mypy]", ".py", "mypy {paths}"),
    (("package.json",), '"lint":', "", "npm run --silent lint"),
    (("Cargo.toml",), "", ".rs", "cargo clippy --quiet --message-format=short"),
    (("go.mod",), "", ".go", "go vet ./..."),
)

COMMAND_SECONDS, SCRIPT_SECONDS = 300, 60
OUTPUT_CHARACTERS = 6_000

_RECIPES = {
    **dict.fromkeys(("npm", "pnpm", "yarn", "bun"), ("package.json",)),
    "make": ("GNUmakefile", "makefile", "Makefile"),
    "just": ("justfile", "Justfile"),
}
_ABSOLUTE = regex(r"(?:file://|(?<![\w./:>~-]))((?:/[\w.@+-]+){2,})")
_DURATION = regex(r"( in)? \d+(\.\d+)? ?(ms|µs|s|seconds)\b")
_IMPORT = regex(r"^\s*(import|export)\b(?!\s*\()", re.M)


@dataclass(frozen=True)
class Line:
    text: str  # for the shell
    folder: str = ""
    suffixes: tuple[str, ...] = ()  # a formatter's: it gets the changed files that end so

    def takes(self, path: str) -> bool:
        return path.endswith(self.suffixes) and within(path, self.folder)

    def given(self, paths: Sequence[str]) -> str:
        words = [f"./{posixpath.relpath(path, self.folder or '.')}" for path in paths]
        return f"{self.text} {shlex.join(words)}" if words else self.text

    def __str__(self) -> str:
        notes = " on the files that you changed" * bool(self.suffixes)
        notes += f" in {self.folder}" * bool(self.folder)
        return f"`{self.text}`".replace('"$RUCHAT_PYTHON"', "python") + notes


def commands_of(files: Files, given: Mapping[str, str]) -> dict[str, tuple[Line, ...]]:
    project = Project(files)
    found = {"format": tuple(_formatters(project)), "makemigrations": tuple(_django(project))}
    named = {name: (Line(text),) * bool(text.strip()) for name, text in given.items()}
    return {name: lines for name, lines in (found | named).items() if lines}


def _formatters(project: Project) -> list[Line]:
    is_setting = re.compile("|".join(translate(key) for *_, signs in _FORMATTERS for key in signs)).match
    settings = [posixpath.split(path) for path in project.paths if is_setting(path.rpartition("/")[2])]
    found: list[Line] = []
    for text, suffixes, signs in _FORMATTERS:
        for folder, name in sorted(settings):
            content = project.text(folder, name)
            is_set = any(fnmatchcase(name, key) and re.search(signs[key], content, re.M) for key in signs)
            samples = (posixpath.join(folder, f"x{suffix}") for suffix in suffixes)
            if is_set and not all(any(line.takes(path) for line in found) for path in samples):
                edition = re.search(r'^edition\s*=\s*"(\d+)"', content, re.M)
                found.append(Line(text.format(edition=edition[1] if edition else 2021), folder, suffixes))
    return found


def linters(project: Project, paths: Sequence[str]) -> list[Check]:
    found: dict[tuple[str, str], Check] = {}
    for names, marker, suffix, text in _LINTERS:
        for folder in outermost(project.folders_with(*names)):
            own = filter(Line(text, folder, (suffix,)).takes, paths)
            words = [f"./{posixpath.relpath(path, folder or '.')}" for path in own]
            is_set = any(project.has(folder, name) and marker in project.text(folder, name) for name in names)
            if is_set and (words or not paths):
                name = text.split()[0] + f" ({folder})" * bool(folder)
                line = text.format(paths=shlex.join(words or ["."]))
                found[folder, text] = Check(name, line, "compare", folder=folder)
    return list(found.values())


def _django(project: Project) -> Iterator[Line]:
    for folder in project.folders_with("manage.py"):
        if re.search("django|makemigrations", project.text(folder, "manage.py"), re.I):
            yield Line('"$RUCHAT_PYTHON" manage.py makemigrations', folder)


@dataclass
class Programs:
    """The commands and the environment are those of `base`, whatever a draft has done to their settings."""

    worktree: Worktree
    base: str
    given: Mapping[str, str]
    settings: CheckSettings
    sandbox: SandboxSettings
    cache_dir: Path
    runners: Sequence[Runner] = ()  # from plugins
    _toolchain: Toolchain | None = None

    @cached_property
    def commands(self) -> dict[str, tuple[Line, ...]]:
        with self.worktree.visiting(self.base):
            return commands_of(self.worktree, self.given)

    async def offered(self) -> dict[str, tuple[Line, ...]]:
        """Without the formatters that are configured, but not installed."""
        if not any(line.suffixes for lines in self.commands.values() for line in lines):
            return self.commands
        toolchain = await self._found()

        def can_start(line: Line) -> bool:
            path = toolchain.variables(Check(line.text, line.text, folder=line.folder))["PATH"]
            modules = toolchain.checkout / line.folder / "node_modules/.bin"
            return not line.suffixes or bool(shutil.which(line.text.split()[0], path=f"{modules}:{path}"))

        return {name: lines for name, lines in self.commands.items() if any(map(can_start, lines))}

    @property
    def runs_scripts(self) -> bool:
        is_allowed = self.sandbox.scripts and self.sandbox.mode != "require"
        return is_allowed or probe(self.sandbox).method == "bubblewrap"

    async def run_command(self, name: str, changed: Sequence[str]) -> tuple[str, dict[str, trees.TreeChange]]:
        """What it said, and what it wrote. The worktree is left as it was."""
        toolchain, tree = await self._found(), self.worktree.tree
        lines, left = self.commands[name], [path for path in changed if path in self.worktree.blobs()]
        runs = []
        try:
            recipes = self._altered_recipes(lines)
            self.worktree.restore(tree_with(self.worktree, tree, recipes))
            for line in lines:
                paths = list(filter(line.takes, left))
                left = [path for path in left if path not in paths]
                if paths or not line.suffixes:
                    check = Check(name, line.given(paths), folder=line.folder)
                    runs.append(await self._run(toolchain, check, COMMAND_SECONDS))
            written = {} if any(was_stopped for _, was_stopped in runs) else written_to(self.worktree)
        finally:
            self.worktree.restore(tree)
        written = {path: change for path, change in written.items() if path not in recipes}
        if lines[0].suffixes:  # rustfmt also follows a file's modules
            written = {path: change for path, change in written.items() if path in changed}
        said = _DURATION.sub("", "\n".join(report for report, _ in runs))
        return said or "You have changed no file that it formats.", written

    async def run_script(self, language: Language, code: str) -> str:
        """On a copy of the files that the model may read, in a sandbox of its own."""
        toolchain = await self._found()
        is_commonjs = "require(" in code and not _IMPORT.search(code)
        name = "ruchat_script." + ("py" if language == "python" else "cjs" if is_commonjs else "mjs")
        program = '"${RUCHAT_PYTHON:-python3}"' if language == "python" else "node"
        folder = Path(tempfile.mkdtemp(prefix="script-", dir=self.worktree.scratch))
        try:
            place = self._apart(toolchain, folder)
            (place.worktree / name).unlink(missing_ok=True)
            (place.worktree / name).write_text(code, encoding="utf-8", errors="replace")
            readable = (*self.sandbox.readable, *self.sandbox.writable)
            sandbox = Sandbox(self.sandbox.model_copy(update={"readable": readable, "writable": ()}), place)
            check = Check(language, f"{program} {name}")
            return (await self._run(replace(toolchain, sandbox=sandbox), check, SCRIPT_SECONDS))[0]
        finally:
            remove(folder)

    def _altered_recipes(self, lines: Sequence[Line]) -> dict[str, trees.TreeChange]:
        """What takes back a draft's edits to the scripts or the Makefile that a line calls."""
        words = {word for line in lines for word in re.findall(r"[\w-]+", line.text)}
        names = {name for runner in words & _RECIPES.keys() for name in _RECIPES[runner]}
        back = trees.changes(self.worktree.checkout.git, self.worktree.tree, self.base)
        return {
            path: change
            for path, change in back.items()
            if Path(path).name in names
            and len({_recipe(path, content_of(self.worktree, path, entry)) for entry in change}) > 1
        }

    async def _found(self) -> Toolchain:
        if self._toolchain is None:
            with self.worktree.visiting(self.base):
                project = Project(self.worktree, self.worktree.repository.root, self.settings.start)
                place = place_of(self.worktree, project, self.settings, all_runners(self.runners))
                sandbox = Sandbox(self.sandbox, place)
                self._toolchain = await Toolchain.find(project, sandbox, all_runners(self.runners), None)
        return self._toolchain

    def _apart(self, toolchain: Toolchain, folder: Path) -> Place:
        worktree, usual, repository = self.worktree, toolchain.sandbox.place, self.worktree.repository
        copy, scratch = folder / "tree", folder / "scratch"
        for each in (copy, scratch):
            each.mkdir()
        paths = {path for path, entry in worktree.view.entries.items() if entry.mode != trees.SUBMODULE}
        installed = {path for path in installed_among(paths, [worktree.path]) if not is_secret_path(path)}
        for path in (paths - worktree.view.hidden(paths)) | installed:
            (copy / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(worktree.path / path, copy / path, follow_symlinks=False)
        modules = set(generated_modules(Project(worktree), usual.checkout))
        modules -= hidden_among(
            repository.git, modules, [usual.checkout, worktree.path], with_gitignore=False
        )
        # Other checkouts of the repository, and ruchat's own, hold the hidden files too.
        listed = repository.git.fields("worktree", "list", "--porcelain", "-z")
        others = [Path(row.removeprefix("worktree ")) for row in listed if row.startswith("worktree ")]
        hidden = (*usual.hidden, *others, repository.common_dir, self.cache_dir)
        return Place(
            copy, usual.checkout, scratch, (*toolchain.installed, *sorted(modules)), hidden, usual.neighbours
        )

    async def _run(self, toolchain: Toolchain, check: Check, usual_seconds: float) -> tuple[str, bool]:
        """Its report, and whether a limit stopped it."""
        limits, place = Timeouts(*[self.settings.timeout or usual_seconds] * 3), toolchain.sandbox.place
        # A formatter that the project lacks may be installed beside ruchat.
        path = f"{toolchain.variables(check)['PATH']}{os.pathsep}{Path(sys.executable).parent}"
        with tempfile.TemporaryDirectory(dir=place.scratch, ignore_cleanup_errors=True) as folder:
            ended = await execute(toolchain, check, (), limits, Path(folder), PATH=path)
        roots = {Path(folder): "<tmp>", place.scratch: "<tmp>", place.worktree: ".", place.checkout: "."}
        output = _without_paths(clip(ended.output, 10 * OUTPUT_CHARACTERS), roots)
        limit = ended.ended_by
        status = f"Stopped by its {limit} limit." if limit else f"Exit status {ended.exit_code}."
        return f"{status}\n{clip(output.rstrip(), OUTPUT_CHARACTERS)}".rstrip(), bool(limit)


def _recipe(path: str, data: bytes | None) -> str:
    if data and path.endswith(".json"):
        with suppress(ValueError, AttributeError):
            return repr(json.loads(data).get("scripts"))
    return repr(data)


def _without_paths(text: str, roots: Mapping[Path, str]) -> str:
    def shortened(found: re.Match[str]) -> str:
        is_here = os.access(found[1].rstrip("."), os.F_OK)  # a route such as /api/users is not
        return "…/" + "/".join(Path(found[1]).parts[1:][-2:]) if is_here else found[0]

    for root, name in roots.items():
        text = re.sub(rf"(file://|(?<![\w.-])){re.escape(str(root))}(?![\w-])", name, text)
    return plain(_ABSOLUTE.sub(shortened, text))
