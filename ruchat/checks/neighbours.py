"""Projects outside the checkout that this one declares: editable installs and path dependencies."""

import ast
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from ruchat.checks.runner import Project
from ruchat.core.text import plain_text
from ruchat.sandbox.links import real

# A manifest, how it names a path, and the manifest that must lie there for the path to count.
_DECLARATIONS = {
    "Cargo.toml": (r"""\bpath\s*=\s*["']([^"'\n]+)""", "Cargo.toml"),
    "go.mod": (r"=>\s*\"?([./][^\s\"]*)", "go.mod"),
    "go.work": (r"(?:^|\s)\"?(\.[^\s\"]*|/\w[^\s\"]*)", "go.mod"),
    "package.json": (r'"(?:file|link|portal):([^"\n]+)"', "package.json"),
}


def path_dependencies(project: Project, checkout: Path) -> set[Path]:
    """With their own, and with the files above them that tie a workspace together."""
    found = {file for folder in checkout.parents if (file := folder / "go.work").is_file()}
    manifests = [(file, _text(file)) for file in found]
    for name in _DECLARATIONS:
        manifests += [
            (checkout / folder / name, project.text(folder, name)) for folder in project.folders_with(name)
        ]
    for manifest, text in manifests:
        pattern, sign = _DECLARATIONS[manifest.name]
        for folder in (real(manifest.parent / path) for path in re.findall(pattern, text.replace("\0", ""))):
            if folder not in found and _is_apart(folder, checkout) and os.access(folder / sign, os.R_OK):
                found |= {folder, *(above / sign for above in folder.parents if (above / sign).is_file())}
                manifests.append((folder / sign, _text(folder / sign)))
    return found


def editable_installs(site_folders: Iterable[Path], checkout: Path) -> set[Path]:
    found = set()
    for site in site_folders:
        files = (*site.glob("*.pth"), *site.glob("*.egg-link"))
        lines = [line.strip() for file in files for line in _text(file).split("\n")]
        found |= {real(line) for line in lines if line.startswith("/")}
        found |= {real(each + end) for each in editable_mapping([site]).values() for end in ("", ".py")}
    return {path for path in found if _is_apart(path, checkout) and any(_python_in(path))}


def editable_mapping(site_folders: Iterable[Path]) -> dict[str, str]:
    """setuptools keeps packages whose folder has another name in a table inside a generated module."""
    mapping: dict[str, str] = {}
    for finder in (file for folder in site_folders for file in folder.glob("__editable__*_finder.py")):
        table = re.search(r"^MAPPING\b.*?= (\{.*\})$", _text(finder), re.M)
        mapping |= ast.literal_eval(table[1]) if table else {}
    return {name: source for name, source in mapping.items() if name.isidentifier()}


def _python_in(path: Path) -> Iterator[Path]:
    yield from [path] if path.is_file() and path.suffix == ".py" else ()
    yield from (file for pattern in ("*.py", "*/*.py", "*/*/__init__.py") for file in path.glob(pattern))


def _is_apart(path: Path, checkout: Path) -> bool:
    return not path.is_relative_to(checkout) and not real(Path.home()).is_relative_to(path)


def _text(file: Path) -> str:
    with suppress(OSError):
        return plain_text(file.read_bytes()) or ""
    return ""
