"""Finding and reading the files that users write, with errors that name the cause."""

import json
import os
import re
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from ruchat.core.errors import UsageError, warn

MAX_FILE_BYTES = 16_000_000
SUFFIXES = (".toml", ".json")
_PACKAGE = Path(__file__).parents[1]
_TABLE_NAME = r"\.?{}\.(toml|json|ya?ml|ini|cfg)(\.(txt|toml|json))?"

Model = TypeVar("Model", bound=BaseModel)


def load_file(path: Path, model: type[Model]) -> Model:
    return validate(read_table(path), model, str(path))


def find_file(folder: Path, stem: str) -> Path | None:
    """The settings or the team of that name. A file that only looks like it is named in a warning."""
    meant = tables_like(folder, stem)
    found = chosen_among(meant, [stem + suffix for suffix in SUFFIXES])
    if len(found) > 1:
        raise UsageError(f"Both {folder / found[0]} and {folder / found[1]} exist.", "Keep one of them.")
    for name in (name for name in meant if name not in found):
        warn_unread(folder / name, folder / (found[0] if found else f"{stem}.toml"))
    return folder / found[0] if found else None


def tables_like(folder: Path, stem: str) -> list[str]:
    pattern = _TABLE_NAME.format(re.escape(stem))
    return [
        name for name in _names_in(folder) if re.fullmatch(pattern, name, re.I) and (folder / name).is_file()
    ]


def find_folder(parent: Path, *names: str) -> Path:
    for name in names:
        parent /= next(iter(chosen_among(_names_in(parent), [name])), name)
    return parent


def chosen_among(names: Sequence[str], wanted: Sequence[str]) -> list[str]:
    """The wanted names, or else those in another letter case, as a Mac would find them."""
    folded = {name.lower() for name in wanted}
    return [name for name in wanted if name in names] or [name for name in names if name.lower() in folded]


def warn_unread(path: object, instead: object) -> None:
    warn(f"{path} is not read: ruchat looks for {instead}.")


def _names_in(folder: Path) -> list[str]:
    try:
        return sorted(os.listdir(folder))  # noqa: PTH208
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        raise UsageError(f"Cannot read {folder}: {error.strerror}.", "Check the permissions.") from error


def users_text(data: bytes, source: object) -> str:
    """What a user wrote or piped, with LF endings. Source code has `core.text.decode`, which is exact."""
    if not data:
        return ""  # of which the library would complain
    from bs4.dammit import UnicodeDammit  # slow, and many runs read nothing of the user's

    decoded = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"])
    text, encoding = decoded.unicode_markup, decoded.original_encoding or "utf-8"
    if text is None or "\0" in text:
        raise UsageError(f"{source} is not text.", "Save it as UTF-8.")
    if not encoding.startswith("utf"):
        warn(f"{source} is not UTF-8, and was read as {encoding}. If that is wrong, save it as UTF-8.")
    return text.replace("\r\n", "\n")


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.", "Check the path.") from error
    if len(data) > MAX_FILE_BYTES:
        raise UsageError(
            f"{path} is larger than the limit of {MAX_FILE_BYTES // 10**6} MB.", "Use a smaller file."
        )
    return data.decode() if path.is_relative_to(_PACKAGE) else users_text(data, path)


def read_table(path: Path) -> dict[str, Any]:
    text = read_text(path)
    is_json = path.suffix.lower() == ".json" or text.lstrip().startswith("{")
    try:
        table = json.loads(text, object_pairs_hook=_without_repeats) if is_json else tomllib.loads(text)
        json.dumps(table, ensure_ascii=False, default=str).encode()  # JSON can spell half a surrogate pair
    except (ValueError, RecursionError) as error:
        raise UsageError(
            f"{path} is not valid {'JSON' if is_json else 'TOML'}: {error}.", "Correct it."
        ) from error
    if not isinstance(table, dict):
        raise UsageError(f"{path} must hold an object with named keys.", "Wrap its content in { }.")
    return table


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    table: dict[str, Any] = {}
    for key, value in pairs:
        if key in table:
            raise ValueError(f"the key {key!r} is given twice")
        table[key] = value
    return table


def merge(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """Later layers win. Tables merge key by key, and everything else is replaced."""
    merged: dict[str, Any] = {}
    for layer in layers:
        for key, value in layer.items():
            below = merged.get(key)
            merged[key] = (
                merge(below, value) if isinstance(below, dict) and isinstance(value, dict) else value
            )
    return merged


def given(value: BaseModel) -> dict[str, Any]:
    """Only what was really written, so that a default overrides nothing in a merge."""
    return value.model_dump(exclude_unset=True)


def validate(table: Mapping[str, Any], model: type[Model], source: str) -> Model:
    try:
        return model.model_validate(table)
    except ValidationError as error:
        problems = " ".join(_describe(problem, model) for problem in error.errors()[:3])
        raise UsageError(f"{source}: {problems}") from error


def suggest(word: str, known: Iterable[str]) -> str:
    by_lower = {name.lower(): name for name in known}
    if near := get_close_matches(word.lower(), by_lower, n=1):
        return f"Did you mean {by_lower[near[0]]!r}?"
    return f"Known: {', '.join(sorted(by_lower.values())) or 'none'}."


def _describe(problem: ErrorDetails, model: type[BaseModel]) -> str:
    location = [str(part) for part in problem["loc"]]
    key = ".".join(location)
    if problem["type"] == "extra_forbidden":
        return f"unknown key {key!r}. {suggest(location[-1], _keys_at(model, location[:-1]))}"
    message = problem["msg"].removeprefix("Value error, ").rstrip(".")
    return f"{key + ': ' if key else ''}{message}{'' if message.endswith('?') else '.'}"


def _keys_at(model: type[BaseModel], location: list[str]) -> list[str]:
    """The keys allowed in a nested table. Parts that name no field are list indexes or a user's own names."""
    skip = False
    for part in location:
        if skip or part not in model.model_fields:
            skip = False
            continue
        annotation = model.model_fields[part].annotation
        model, skip = _model_in(annotation) or model, getattr(annotation, "__origin__", None) is dict
    return list(model.model_fields)


def _model_in(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_model_in, get_args(annotation))), None)
