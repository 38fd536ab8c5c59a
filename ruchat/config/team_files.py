"""Finding a team: the repository's over the user's over the built-in ones."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ruchat.config.files import SUFFIXES, find_file, merge, read_table, suggest, validate
from ruchat.config.roles import keyed_by_role
from ruchat.config.settings import config_dir
from ruchat.core.errors import UsageError
from ruchat.core.team import Team

BUILT_IN = Path(__file__).parent / "teams"


def load_team(name_or_file: str, root: Path) -> Team:
    folders = (root / ".ruchat" / "teams", config_dir() / "teams", BUILT_IN)
    is_file = Path(name_or_file).suffix.lower() in SUFFIXES or "/" in name_or_file
    path = Path(name_or_file) if is_file else _find(name_or_file, folders, ())
    return validate(_resolve(path, folders, ()), Team, str(path))


def _find(name: str, folders: Sequence[Path], extending: tuple[Path, ...]) -> Path:
    """A team may extend the one that it overrides, so files already in the chain are passed over."""
    found = [path for folder in folders if (path := find_file(folder, name))]
    if unused := [path for path in found if path not in extending]:
        return unused[0]
    if found:
        raise UsageError(f"{extending[-1]}: extending {name!r} goes in a circle.", "Extend another team.")
    names = {path.stem for folder in folders for suffix in SUFFIXES for path in folder.glob(f"*{suffix}")}
    raise UsageError(f"There is no team {name!r}.", suggest(name, names))


def _resolve(path: Path, folders: Sequence[Path], extending: tuple[Path, ...]) -> dict[str, Any]:
    table = read_table(path)
    try:
        table["roles"] = keyed_by_role(table.get("roles", {}))
    except ValueError as error:
        raise UsageError(f"{path}: roles: {error}") from error
    base = table.pop("extends", None if "stages" in table else "default")
    if base is None:
        return table
    chain = (*extending, path)
    return merge(_resolve(_find(str(base), folders, chain), folders, chain), table)
