"""Settings, weakest first: defaults, the user's file, the repository's, a profile, variables, flags."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, get_origin

from platformdirs import user_cache_path, user_config_path
from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveFloat, PositiveInt

from ruchat.config.files import find_file, given, load_file, merge, suggest, validate
from ruchat.config.roles import keyed_by_role
from ruchat.core.data import Strict
from ruchat.core.declared_tools import DeclaredTool
from ruchat.core.environment import CheckSettings, SandboxSettings
from ruchat.core.errors import UsageError
from ruchat.core.limits import Limits
from ruchat.core.patches import PatchLimits
from ruchat.core.profile import Technique
from ruchat.core.team import ModelOptions, Role

# A cloned repository must not be able to send code elsewhere or widen what its own tests may do.
USER_ONLY = ("host", "hosts", "nats", "sandbox", "chroma", "plugins", "tools", "backend")
_CUSTOMARY = {
    "server": "CHROMA_SERVER",
    "token": "CHROMA_TOKEN",
    "tenant": "CHROMA_TENANT",
    "database": "CHROMA_DATABASE",
}

OneOrMany = Annotated[
    tuple[str, ...], BeforeValidator(lambda value: (value,) if isinstance(value, str) else value)
]


class ChromaSettings(Strict):
    server: str = ""  # embedded without one
    token: Annotated[str, Field(repr=False)] = ""
    tenant: str = "default_tenant"
    database: str = "default_database"


class NatsSettings(Strict):
    queue: Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{0,40}$")] = (
        ""  # by default named after the first commit
    )
    credentials: str = ""  # a .creds file
    user: str = ""
    password: Annotated[str, Field(repr=False)] = ""
    token: Annotated[str, Field(repr=False)] = ""
    tls_ca: str = ""
    tls_cert: str = ""
    tls_key: str = ""
    ack_seconds: Annotated[float, Field(ge=1)] = 60
    max_bundle_mb: PositiveFloat = 256


class PlacedRole(Role):
    host: str = ""  # never stored with a run, since it may hold a password


def _split_at_commas(hosts: Any) -> Any:
    return [each.strip() for each in hosts.split(",") if each.strip()] if isinstance(hosts, str) else hosts


class Settings(Limits):
    host: str = ""
    """The Ollama server, by default 127.0.0.1:11434; also `OLLAMA_HOST` or `OLLAMA_SERVER`."""
    hosts: Annotated[tuple[str, ...], BeforeValidator(_split_at_commas), Field(max_length=64)] = ()
    """A pool of Ollama servers."""
    host_concurrency: Annotated[int, Field(ge=1, le=64)] = 1
    """Requests at once on each host of a pool."""
    candidates: PositiveInt | None = None
    """How many the Worker writes at once after a failure; by default one for each host."""
    nats: NatsSettings = NatsSettings()
    """For [remote workers](../machines.md)."""
    model: str | None = None
    """For every role that names none; by default the best one installed."""
    team: str = "default"
    """A name or a file. `manager use` overrides the files."""
    options: ModelOptions = ModelOptions()
    """Ollama's model options."""
    roles: Annotated[dict[str, PlacedRole], BeforeValidator(lambda table: keyed_by_role(table))] = {}
    """`model`, `options`, `prompt`, `ask` and `host` for one role."""
    technique: Technique = Technique()
    """Overrides the model's [profile](../models.md#profiles); each tier starts from these values."""
    patch: PatchLimits = PatchLimits()
    """The largest change."""
    check: OneOrMany = ()
    """Commands that must exit 0, in place of the detected tests."""
    checks: dict[str, str] = {}
    """Commands by name, each compared with its own baseline."""
    no_check: bool = False
    """Run no checks."""
    check_examples: bool = True
    """Run the examples that a goal gives."""
    check_timeout: PositiveFloat | None = None
    """Seconds for each check; by default derived from the baseline."""
    setup: OneOrMany = ()
    """Commands that prepare a worktree."""
    link: OneOrMany = ()
    """Ignored files of the checkout that the checks need."""
    sandbox: SandboxSettings = SandboxSettings()
    """How checks are [contained](../safety.md)."""
    embed_model: str | None = None
    """By default the best embedding model installed."""
    vector_store: str = "chroma"
    """`chroma`, `lancedb` or a plugin's."""
    chroma: ChromaSettings = ChromaSettings()
    """A Chroma server; also the `CHROMA_*` variables."""
    history_commits: NonNegativeInt = 200
    """How many commits are indexed."""
    lessons: bool = False
    """Remember what worked after a failure."""
    lease_minutes: PositiveFloat = 60
    """How long a member of the crew may be silent before its claims are stale."""
    plugins: OneOrMany = ()
    """The entry points to load."""
    tools: dict[str, DeclaredTool] = {}
    """[Commands and WebAssembly modules](../plugins.md) that a model may call."""
    backend: str = "ollama"
    """`ollama` or a plugin's."""

    @property
    def main_host(self) -> str:
        """For what is not spread over a pool: embeddings, and installing a model."""
        return self.host or next(iter(self.hosts), "")

    @property
    def pins(self) -> dict[str, str]:
        return {name: role.host for name, role in self.roles.items() if role.host}

    @property
    def every_host(self) -> list[str]:
        return list(dict.fromkeys([*(self.hosts or [self.host]), *self.pins.values()]))

    def check_settings(self) -> CheckSettings:
        return CheckSettings(
            commands=self.check,
            compare=self.checks,
            enabled=not self.no_check,
            examples=self.check_examples,
            timeout=self.check_timeout,
            setup=self.setup,
            link=self.link,
        )

    def limits_over(self, team: Limits) -> Limits:
        own = self.model_dump(include=set(Limits.model_fields), exclude_unset=True)
        return Limits.model_validate(merge(given(team), own))


class SettingsFile(Settings):
    profiles: dict[str, Settings] = {}


def config_dir() -> Path:
    return user_config_path("ruchat")


def cache_dir() -> Path:
    return user_cache_path("ruchat")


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
    return given(load_file(path, SettingsFile)) if path else {}


def _repository_layer(start: Path | None) -> dict[str, Any]:
    folder = (start or Path.cwd()).resolve()
    root = next((parent for parent in (folder, *folder.parents) if (parent / ".git").exists()), folder)
    path = find_file(root, "ruchat")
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
