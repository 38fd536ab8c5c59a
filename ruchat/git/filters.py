"""The user's clean and smudge filters, such as git-crypt's."""

import re
import shlex
from collections.abc import Collection, Mapping
from functools import lru_cache
from pathlib import Path

from ruchat.core.text import regex
from ruchat.git.command import Git, nul_joined, nul_split

_CRYPTIC = regex(r"crypt|sops|secret|vault|strongbox|openssl|\b(gpg|age)\b", re.I)
_OPEN = regex(r"lfs|annex|strip|ipynb|jupy|\b(fat|media|dvc)\b", re.I)  # required, though they hide nothing


def run_from_checkout(git: Git) -> dict[str, str]:
    """Settings under which a filter finds its key and its own script where the user keeps them."""
    places = " ".join(f"{name}={shlex.quote(value)}" for name, value in git.env.items())
    start = f"cd {shlex.quote(str(git.folder))} && export {places} && unset GIT_INDEX_FILE && "
    return {
        f"filter.{name}.{key}": (start if key == "process" else start.replace("%", "%%")) + line
        for name, keys in _filters(git).items()
        for key, line in keys.items()
        if key in ("clean", "smudge", "process") and line and name != "lfs"
    }


def encrypted_among(git: Git, paths: Collection[str]) -> set[str]:
    """A required filter that is not known to be harmless counts as one that encrypts."""
    encrypting = {
        name
        for name, keys in _filters(git).items()
        if _CRYPTIC.search(said := " ".join([name, *keys.values()]))
        or (keys.get("required", "no").lower() in ("", "true", "yes", "on", "1") and not _OPEN.search(said))
    }
    if not encrypting:
        return set()
    fields = nul_split(git.call("check-attr", "-z", "--stdin", "filter", stdin=nul_joined(paths)).stdout)
    return {path for path, name in zip(fields[::3], fields[2::3], strict=True) if name in encrypting}


def _filters(git: Git) -> Mapping[str, Mapping[str, str]]:
    config = Path(git.env.get("GIT_DIR", ""), "config")
    return _configured(git.folder, config.stat().st_mtime_ns if config.is_file() else 0)


@lru_cache(maxsize=32)
def _configured(checkout: Path, _changed: int) -> dict[str, dict[str, str]]:
    filters: dict[str, dict[str, str]] = {}
    for row in nul_split(Git(checkout).call("config", "-z", "--get-regexp", r"^filter\.", ok=(0, 1)).stdout):
        setting, _, value = row.partition("\n")
        name, _, key = setting.removeprefix("filter.").rpartition(".")
        filters.setdefault(name, {})[key] = value
    return filters
