"""Places in source code."""

from collections.abc import Sequence
from typing import Literal, Protocol

from ruchat.core.data import Frozen

SymbolKind = Literal["function", "method", "class", "variable", "lines"]


class Symbol(Frozen):
    """A definition, or a window of lines. Lines count from 1, and both ends are included."""

    path: str
    name: str  # qualified by its containers: "Cart.total"
    kind: SymbolKind
    start: int  # decorators, attributes, `export` and attached doc comments included
    body: int  # the first line after the signature and any docstring; their own line, if code shares it
    end: int
    is_test: bool = False

    @property
    def short_name(self) -> str:
        return self.name.rpartition(".")[2]

    @property
    def label(self) -> str:
        return f"{self.path}:{self.name}"


class Import(Frozen):
    """One top-level import statement."""

    text: str
    start: int
    end: int


class SyntaxProblem(Frozen):
    line: int
    message: str


class Suspect(Frozen):
    """A place that the evidence points at."""

    symbol: Symbol
    score: float
    named: bool = False  # the goal itself names it
    is_stub: bool = False
    reasons: tuple[str, ...] = ()


class Syntax(Protocol):
    """Parsing, chosen by a path's extension. Text has LF endings."""

    def language(self, path: str) -> str | None:
        """The language's name as a Markdown fence spells it; None without a grammar."""

    def definitions(self, path: str, text: str) -> Sequence[Symbol]:
        """In source order, containers before their members. Functions' locals are left out."""

    def imports(self, path: str, text: str) -> Sequence[Import]: ...

    def problems(self, path: str, text: str) -> Sequence[SyntaxProblem]: ...

    def tokens(self, path: str, text: str) -> Sequence[str] | None:
        """Equal for two texts that differ only in comments, docstrings and layout; None without a grammar."""
