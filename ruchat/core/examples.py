"""A call and its result, as a goal states them."""

from typing import Literal

from ruchat.core.data import Frozen

EXAMPLE = "example: "  # starts the name of its check, and the id of its failure
Language = Literal["python", "javascript"]


class Example(Frozen):
    language: Language
    call: str
    expected: str  # a literal
    imports: tuple[tuple[str, str], ...]  # each name that the call uses, and the file that defines it
    is_new: bool = False  # the call cannot be made before the change

    @property
    def name(self) -> str:
        return f"{EXAMPLE}{self.call} gives {self.expected}"
