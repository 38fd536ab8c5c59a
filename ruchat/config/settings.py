"""Every setting. The docstring under each goes into docs/reference."""

from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from platformdirs import user_cache_path, user_config_path
from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from ruchat.config.files import given, merge
from ruchat.config.roles import keyed_by_role
from ruchat.core.checks import CheckSettings, SandboxSettings
from ruchat.core.data import Strict
from ruchat.core.spec import Technique
from ruchat.core.team import Limits, ModelOptions, Role
from ruchat.core.text import regex
from ruchat.core.work import PatchLimits

BUILT_IN_BACKEND = "ollama"
API_KEY = "RUCHAT_API_KEY"  # a variable and never a setting, so that no file or dump of the settings holds it

PLACEHOLDER = regex(r"\{([A-Za-z]\w*)\}")
_SHELLS = regex(r"(ba|da|z|k|c|tc|fi|a)?sh|pwsh|powershell|cmd|eval|xargs")
_INTERPRETERS = regex(r"python[\d.]*|node|perl|ruby|php")

# A cloned repository must not be able to send code elsewhere or widen what its own tests may do.
USER_ONLY = (
    *("host", "hosts", "embed_host", "allow_public_hosts"),
    *("nats", "sandbox", "chroma", "plugins", "tools", "backend"),
)

OneOrMany = Annotated[
    tuple[str, ...], BeforeValidator(lambda value: (value,) if isinstance(value, str) else value)
]


class Parameter(Strict):
    type: Literal["string", "integer", "path"] = "string"
    description: str = ""
    choices: tuple[str, ...] = ()
    default: str | int | None = None


class DeclaredTool(Strict):
    description: str
    command: tuple[str, ...] = ()  # with `wasm`, the module's arguments
    wasm: str = ""
    parameters: dict[
        str, Annotated[Parameter, BeforeValidator(lambda it: {"type": it} if isinstance(it, str) else it)]
    ] = {}
    timeout: PositiveFloat = 30
    fuel: PositiveInt = 1_000_000_000  # about one for each instruction of the module
    memory_mb: PositiveInt = 64

    @model_validator(mode="after")
    def _is_fixed(self) -> Self:
        used = {name for word in self.command for name in PLACEHOLDER.findall(word)}
        if not (self.wasm or self.command):
            raise ValueError("give `command`, as a list of words, or `wasm`")
        if not self.wasm and PLACEHOLDER.search(self.command[0]):
            raise ValueError("the program is fixed, so the first word of `command` cannot be a parameter")
        if unknown := sorted(used - self.parameters.keys()):
            raise ValueError(f"`command` uses {{{unknown[0]}}}, which is not among `parameters`")
        if unused := sorted(self.parameters.keys() - used):
            raise ValueError(f"`command` does not use the parameter {{{unused[0]}}}")
        return self

    @property
    def wraps_a_shell(self) -> bool:
        """Whether a model's argument could be read as code."""
        programs = [] if self.wasm else [word.rpartition("/")[2].lower() for word in self.command]
        scripts = (word for flag, word in pairwise(self.command) if flag in ("-c", "-e"))
        evaluates = any(map(_INTERPRETERS.fullmatch, programs)) and any(map(PLACEHOLDER.search, scripts))
        return evaluates or any(map(_SHELLS.fullmatch, programs))


class ChromaSettings(Strict):
    server: str = ""  # embedded without one
    token: Annotated[str, Field(repr=False)] = ""
    tenant: str = "default_tenant"
    database: str = "default_database"


class NatsSettings(Strict):
    queue: Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{0,40}$")] = ""
    """By default it is named after the repository's first commit, so set it where a clone is shallow."""
    credentials: str = ""
    """A `.creds` file. This has not been tested."""
    user: str = ""
    """It may also be in the URL."""
    password: Annotated[str, Field(repr=False)] = ""
    """Also `RUCHAT_NATS__PASSWORD`. In the URL, other users of the machine can see it."""
    token: Annotated[str, Field(repr=False)] = ""
    """In place of a user and a password."""
    tls_ca: str = ""
    """A PEM file. With any `tls_` key, or a `tls://` URL, there is no plain connection."""
    tls_cert: str = ""
    """A PEM file with the client's certificate."""
    tls_key: str = ""
    """A PEM file with its key."""
    ack_seconds: Annotated[float, Field(ge=1)] = 60
    """A job goes to another worker after this much silence. The first to use a queue fixes it."""
    max_bundle_mb: PositiveFloat = 256
    """For each journal and bundle. The bundle that goes out holds one commit's files, with no history."""


class PlacedRole(Role):
    host: str = ""  # never stored with a run, since it may hold a password


def _split_at_commas(hosts: Any) -> Any:
    return [each.strip() for each in hosts.split(",") if each.strip()] if isinstance(hosts, str) else hosts


class Settings(Limits):
    host: str = ""
    """Ollama (127.0.0.1:11434) or a [/v1 host](../servers.md); also `OLLAMA_HOST` or `OLLAMA_SERVER`."""
    hosts: Annotated[tuple[str, ...], BeforeValidator(_split_at_commas), Field(max_length=64)] = ()
    """A [pool](../servers.md#several-machines) of servers, of either kind."""
    allow_public_hosts: bool = False
    """Lets a /v1 host be outside loopback and the private ranges."""
    host_concurrency: Annotated[int, Field(ge=1, le=64)] = 1
    """Requests at once on each host of a pool, counted over all of your ruchat processes on this machine."""
    candidates: PositiveInt | None = None
    """How many the Worker writes at once after a failure; by default one for each host."""
    nats: NatsSettings = NatsSettings()
    """For [remote workers](../backlog.md#workers-on-other-machines)."""
    model: str | None = None
    """For every role that names none; by default the best one installed."""
    team: str = "default"
    """A name or a file. `manager use` overrides the files."""
    options: ModelOptions = ModelOptions()
    """Under Ollama's names, and sent as you set them. A /v1 host gets those that it has."""
    roles: Annotated[dict[str, PlacedRole], BeforeValidator(lambda table: keyed_by_role(table))] = {}
    """`model`, `options`, `prompt`, `ask` and `host` for one role."""
    tier: Literal["small", "medium", "large"] | None = None
    """`small`, `medium` or `large`: the [profile](../models.md#profiles) of every model, of any size."""
    technique: Technique = Technique()
    """Overrides the model's [profile](../models.md#profiles); each tier starts from these values."""
    patch: PatchLimits = PatchLimits()
    """The largest change. Deleted and moved files, and those that only follow a move, do not count."""
    check: OneOrMany = ()
    """Commands that must exit 0, in place of the detected tests."""
    checks: dict[str, str] = {}
    """Further commands by name, each compared with its own baseline. A finding that moved is not new."""
    no_check: bool = False
    """Run no checks."""
    check_examples: bool = True
    """Run the calls that a goal quotes. `--test` turns this off too."""
    check_timeout: PositiveFloat | None = None
    """Seconds for each check, of which one test may take 70%; by default derived from the baseline."""
    check_repeats: NonNegativeInt | None = None
    """How often a failed or mended test runs again, to rule out luck; by default twice, once if slow."""
    setup: OneOrMany = ()
    """Commands that prepare the worktree before the checks of each change."""
    commands: dict[str, str] = {}
    """[Command lines](../checks.md#commands-for-the-model) by name, which the Worker may run on its draft."""
    no_verify: bool = False
    """Commit without git's hooks."""
    hook_timeout: PositiveFloat | None = None
    """Seconds for git's hooks; by default `check_timeout`, or else 2 minutes plus 5 times the baseline."""
    link: OneOrMany = ()
    """Ignored files of the checkout that the checks need. `_version.py` and `*_pb2.py` come unasked."""
    sandbox: SandboxSettings = SandboxSettings()
    """How checks are [contained](../safety.md)."""
    embed_model: str | None = None
    """By default a collection's own, or else the best embedding model installed."""
    embed_host: str = ""
    """The server for embeddings; by default `host`, or the first of `hosts`."""
    vector_store: str = "chroma"
    """`chroma`, `lancedb` or a plugin's."""
    chroma: ChromaSettings = ChromaSettings()
    """A Chroma server; also the `CHROMA_*` variables."""
    history_commits: NonNegativeInt = 200
    """How many commits are indexed."""
    lessons: bool = False
    """Keep a one-line memory of what worked after a failure. It is off, as no gain has been measured."""
    lease_minutes: PositiveFloat = 60
    """How long a member of the crew may be silent before its claims are stale."""
    plugins: OneOrMany = ()
    """The entry points to load."""
    tools: dict[str, DeclaredTool] = {}
    """[Commands and WebAssembly modules](../plugins.md) that a model may call."""
    backend: str = BUILT_IN_BACKEND
    """`ollama`, which serves /v1 hosts too, or a plugin's."""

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
            repeats=self.check_repeats,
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
