"""Tools that a user declares in the settings: a fixed command, or a WebAssembly module."""

from itertools import pairwise
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, PositiveFloat, PositiveInt, model_validator

from ruchat.core.data import Strict
from ruchat.core.regex import regex

PLACEHOLDER = regex(r"\{([A-Za-z]\w*)\}")
_SHELLS = regex(r"(ba|da|z|k|c|tc|fi|a)?sh|pwsh|powershell|cmd|eval|xargs")
_INTERPRETERS = regex(r"python[\d.]*|node|perl|ruby|php")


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
