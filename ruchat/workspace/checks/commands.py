"""The commands that a project has without naming them: its formatter, and Django's makemigrations."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase, translate

from ruchat.core.files import Files
from ruchat.workspace.checks.check import PYTHON, SCRIPT
from ruchat.workspace.checks.detection import Project

_WEB = (*SCRIPT, ".json", ".jsonc", ".css")
_PRETTIER = (*_WEB, ".scss", ".less", ".html", ".vue", ".svelte", ".md", ".mdx", ".yaml", ".yml", ".graphql")
_C = (".c", ".h", ".cc", ".hh", ".cpp", ".hpp", ".cxx", ".hxx", ".cu", ".m", ".mm")
_RUFF = "ruff format --no-cache --force-exclude"
_PYPROJECT, _HOOKS = "pyproject.toml", ".pre-commit-config.yaml"
# Many projects only lint with ruff, and its formatter would restyle them.
_NO_LINT = r"\A(?![\s\S]*^(?:\[(?:tool\.ruff\.)?lint|(?:lint\.|extend-)?select\b))[\s\S]*?"

# A line, the files that it formats, and what shows that it is configured: a file's name, and a text in it.
# A file goes to the first that fits.
_FORMATTERS: tuple[tuple[str, tuple[str, ...], dict[str, str]], ...] = (
    (
        _RUFF,
        PYTHON,
        {
            _PYPROJECT: r"^\[tool\.ruff\.format",
            "*ruff.toml": r"^\[format",
            _HOOKS: "ruff-format",
            "Makefile": "ruff format",
            "tox.ini": "ruff format",
        },
    ),
    ("black --quiet", PYTHON, {_PYPROJECT: r"^\[tool\.black\]", _HOOKS: r"id: black\s*$"}),
    (
        _RUFF,
        PYTHON,
        {_PYPROJECT: rf"{_NO_LINT}^\[tool\.ruff\]", "ruff.toml": _NO_LINT, ".ruff.toml": _NO_LINT},
    ),
    (
        "biome format --write --no-errors-on-unmatched",
        _WEB,
        {"biome.json*": r'\A(?![\s\S]*"formatter"\s*:\s*\{\s*"enabled"\s*:\s*false)'},
    ),
    (
        "prettier --write --ignore-unknown",
        _PRETTIER,
        {".prettierrc*": "", "prettier.config.*": "", "package.json": r'"prettier["\s]'},
    ),
    ("rustfmt --edition {edition}", (".rs",), {"Cargo.toml": ""}),
    ("gofmt -w", (".go",), {"go.mod": ""}),
    ("clang-format -i", _C, {"[._]clang-format": ""}),
)


@dataclass(frozen=True)
class Line:
    text: str  # for the shell
    folder: str = ""
    suffixes: tuple[str, ...] = ()  # a formatter's: it gets the changed files that end so

    def takes(self, path: str) -> bool:
        return path.endswith(self.suffixes) and (not self.folder or path.startswith(f"{self.folder}/"))

    def given(self, paths: Sequence[str]) -> str:
        words = [f"./{posixpath.relpath(path, self.folder or '.')}" for path in paths]
        return f"{self.text} {shlex.join(words)}" if words else self.text

    def __str__(self) -> str:
        notes = [
            *["on the files that you changed"] * bool(self.suffixes),
            *[f"in {self.folder}"] * bool(self.folder),
        ]
        return " ".join([f"`{self.text}`".replace('"$RUCHAT_PYTHON"', "python"), *notes])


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
            is_set = any(
                fnmatchcase(name, key) and re.search(sign, content, re.M) for key, sign in signs.items()
            )
            samples = (posixpath.join(folder, f"x{suffix}") for suffix in suffixes)
            if is_set and not all(any(line.takes(path) for line in found) for path in samples):
                edition = re.search(r'^edition\s*=\s*"(\d+)"', content, re.M)
                found.append(Line(text.format(edition=edition[1] if edition else 2021), folder, suffixes))
    return found


def _django(project: Project) -> Iterator[Line]:
    for folder in project.folders_with("manage.py"):
        if re.search("django|makemigrations", project.text(folder, "manage.py"), re.I):
            yield Line('"$RUCHAT_PYTHON" manage.py makemigrations', folder)
