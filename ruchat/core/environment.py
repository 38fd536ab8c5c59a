"""Settings for how a project's checks are run."""

from typing import Literal

from pydantic import PositiveFloat, PositiveInt

from ruchat.core.data import Strict


class CheckSettings(Strict):
    commands: tuple[str, ...] = ()  # each must exit 0; replaces detection
    compare: dict[str, str] = {}  # name to command; each is compared with its own baseline
    enabled: bool = True
    examples: bool = True  # whether the goal's own examples are run
    timeout: PositiveFloat | None = None  # by default derived from the baseline
    setup: tuple[str, ...] = ()  # commands that prepare a worktree
    link: tuple[str, ...] = ()  # ignored files of the checkout that the checks need


class SandboxSettings(Strict):
    """Only the user's own settings may hold these."""

    mode: Literal["auto", "require", "off"] = "auto"
    scripts: bool = False  # whether a model may run scripts even without bubblewrap
    network: bool = False
    readable: tuple[str, ...] = ()
    writable: tuple[str, ...] = ()
    pass_env: tuple[str, ...] = ()
    memory_mb: PositiveInt = 4096
    processes: PositiveInt = 1024
    output_mb: PositiveInt = 16
