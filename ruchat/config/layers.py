"""Settings, weakest first: defaults, the user's file, the repository's, a profile, variables, flags."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_origin

from ruchat.config.files import (
    find_file,
    given,
    load_file,
    merge,
    suggest,
    tables_like,
    validate,
    warn_unread,
)
from ruchat.config.settings import USER_ONLY, Settings, SettingsFile, config_dir
from ruchat.core.errors import UsageError

_CUSTOMARY = {
    "server": "CHROMA_SERVER",
    "token": "CHROMA_TOKEN",
    "tenant": "CHROMA_TENANT",
    "database": "CHROMA_DATABASE",
}


def load_settings(
    repo: Path | None,
    profile: str | None = None,
    flags: Mapping[str, Any] = {},
    *,
    active_team: str | None = None,
) -> Settings:
    files = merge(_user_layer(), _repository_layer(repo), {"team": active_team} if active_team else {})
    profiles = files.pop("profiles", {})
    if profile is not None and profile not in profiles:
        raise UsageError(
            f"There is no [profiles.{profile}] table in the settings.", suggest(profile, profiles)
        )
    chosen = profiles[profile] if profile is not None else {}
    return Settings.model_validate(
        merge(files, chosen, _variables(), given(validate(flags, Settings, "Options")))
    )


def _user_layer() -> dict[str, Any]:
    path = find_file(config_dir(), "config")
    _warn_of_strays(config_dir(), "ruchat", path or config_dir() / "config.toml")
    return given(load_file(path, SettingsFile)) if path else {}


def _repository_layer(start: Path | None) -> dict[str, Any]:
    folder = (start or Path.cwd()).resolve()
    root = next((parent for parent in (folder, *folder.parents) if (parent / ".git").exists()), folder)
    path = find_file(root, "ruchat")
    for place, stem in ((root / ".ruchat", "config"), (root / ".ruchat", "ruchat"), (folder, "ruchat")):
        if place != root:
            _warn_of_strays(place, stem, path or root / "ruchat.toml")
    if path is None:
        return {}
    layer = given(load_file(path, SettingsFile))
    for table in (layer, *layer.get("profiles", {}).values()):
        pins = [f"roles.{name}.host" for name, role in table.get("roles", {}).items() if "host" in role]
        for key in [*(key for key in USER_ONLY if key in table), *pins]:
            raise UsageError(
                f"{path}: a repository's settings cannot set {key!r}.",
                f"Move it to your own {config_dir() / 'config.toml'}.",
            )
    return layer


def _warn_of_strays(folder: Path, stem: str, instead: Path) -> None:
    for name in tables_like(folder, stem):
        warn_unread(folder / name, instead)


def _variables() -> dict[str, Any]:
    ours = _our_variables() if any(name.upper().startswith("RUCHAT_") for name in os.environ) else {}
    host = os.environ.get("OLLAMA_HOST") or os.environ.get("OLLAMA_SERVER")
    chroma = {key: value for key, name in _CUSTOMARY.items() if (value := os.environ.get(name, "").strip())}
    customary = {key: value for key, value in {"host": host, "chroma": chroma}.items() if value}
    return given(validate(merge(customary, ours), Settings, "RUCHAT_* variables"))


def _our_variables() -> dict[str, Any]:
    from pydantic_settings import (  # slow, and seldom needed
        BaseSettings,
        EnvSettingsSource,
        SettingsConfigDict,
        SettingsError,
    )

    class Variables(Settings, BaseSettings):
        """Tells pydantic-settings which variables to look for."""

        model_config = SettingsConfigDict()

    class Source(EnvSettingsSource):
        def decode_complex_value(self, field_name: str, field: Any, value: Any) -> Any:
            """These take one plain value for a list."""
            is_list = (
                get_origin(getattr(field, "annotation", None)) is tuple
                and field_name in Settings.model_fields
            )
            return value if is_list else super().decode_complex_value(field_name, field, value)

    try:
        return Source(Variables, env_prefix="RUCHAT_", env_nested_delimiter="__", env_ignore_empty=True)()
    except SettingsError as error:
        raise UsageError(f"A RUCHAT_* variable cannot be read: {error}.", "Give a table as JSON.") from error
