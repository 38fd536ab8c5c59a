"""What a goal asks for, and what shows whether a change does it."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from ruchat.core.checks import Failure, Observation, Snippet
from ruchat.core.data import Frozen

Kind = Literal[
    "fix",  # code does the wrong thing
    "extend",  # code should do more
    "checks",  # the failing checks should pass
    "add",  # a new definition
    "signature",
    "rename",
    "remove",
    "refactor",
    "docs",
    "tests",
    "unknown",
]


class Rename(NamedTuple):
    old: str  # perhaps qualified
    new: str
    place: str  # a file, module or class; may be empty
    home: str = ""  # what qualifies the new name; unless the definition is already there, this is a move


class Intent(Frozen):
    """The one reading of a goal."""

    kind: Kind = "unknown"
    subjects: tuple[str, ...] = ()  # the definitions that go, or the one whose signature changes
    new_names: tuple[str, ...] = ()  # of definitions; for a signature, of parameters; else of anything
    renames: tuple[Rename, ...] = ()  # only where they are the whole of the work
    files: tuple[str, ...] = ()  # that the user named
    traceback: Failure | None = None  # that the goal quotes
    is_answer: bool = False  # a model chose this reading
    in_english: str = ""  # as that model put it
    is_translation: bool = False  # that is all of the goal's prose, and not a summary
    about_checks: bool = False  # whatever else it asks, failing checks should pass
    about_an_error: bool = False
    about_tests: bool = False  # tests are to be written or changed

    def read_as(self, kind: Kind, **names: Sequence[Any]) -> "Intent":
        lists = {
            key: tuple(dict.fromkeys(names.get(key, ()))) for key in ("subjects", "new_names", "renames")
        }
        return self.model_copy(update={"kind": kind, **lists})

    @property
    def changes_behaviour(self) -> bool:
        return self.kind in ("fix", "extend")

    @property
    def gone(self) -> tuple[str, ...]:
        removed = self.subjects if self.kind == "remove" else ()
        return (*removed, *(each.old for each in self.renames))

    @property
    def label(self) -> str:
        subjects, new = ", ".join(self.subjects), ", ".join(self.new_names)
        renames = ", ".join(f"{each.old} to {each.new}" for each in self.renames)
        return {
            "fix": "fix a bug",
            "extend": "change or extend what the code does",
            "checks": "make the failing checks pass",
            "add": f"add {new or 'something new'}",
            "signature": f"add the parameter {new} to {subjects}"
            if new
            else f"change the parameters of {subjects}",
            "rename": f"rename {renames or 'something'}",
            "remove": f"remove {subjects or 'code or files'}",
            "refactor": "restructure code, and keep its behaviour",
            "docs": "change only comments or documentation",
            "tests": "change the tests themselves",
            "unknown": "something else",
        }[self.kind]


class Reproduction(Frozen):
    """What shows the reported bug on the old code: a call from the report, or a test that a model wrote."""

    failure: Failure
    snippet: Snippet | None = None
    old: Observation | None = None  # of the snippet on the old code
    wishes: tuple[str, ...] = ()  # the report's values, one of which the snippet should give
    is_partial: bool = False  # a wish may be only a part of the result
    tree: str = ""  # the old code with the test
    is_binding: bool = False  # else it may be mistaken, so it only guides the choice among candidates

    @property
    def is_conclusive(self) -> bool:
        """Else the report only calls a value wrong, and another may be wrong too."""
        return bool(self.wishes or self.tree or (self.old and self.old.error))
