"""Whether a change does what the Intent says, as far as reading the code can tell."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from ruchat.code.catalog import in_tests
from ruchat.code.index import CodeIndex
from ruchat.code.languages import family_of
from ruchat.code.references import code_only
from ruchat.code.words import identifiers, words
from ruchat.core.intent import Intent
from ruchat.core.repository import is_test_path
from ruchat.core.symbols import Symbol
from ruchat.core.text import some_of
from ruchat.goal.facts import KINDS
from ruchat.goal.intent import read_goal
from ruchat.goal.signatures import parameters_of


@dataclass(frozen=True)
class Comparison:
    """The code before and after a change."""

    before: CodeIndex
    after: CodeIndex
    paths: Sequence[str]
    goal: str
    intent: Intent

    @cached_property
    def code_paths(self) -> list[str]:
        return [path for path in self.paths if not is_test_path(path)]

    @cached_property
    def rewritten(self) -> list[tuple[Symbol, Symbol]]:
        """Each function that differs, as it was and as it is."""
        old, new = (_by_label(index, self.code_paths) for index in (self.before, self.after))
        pairs: list[tuple[Symbol, Symbol]] = []
        for label, versions in new.items():  # overloads and a property's accessors share one
            was = {self.before.source(each): each for each in old.get(label, ())}
            now = {self.after.source(each): each for each in versions}
            gone, come = (
                [side[text] for text in side if text not in other] for side, other in ((was, now), (now, was))
            )
            pairs += reversed(list(zip(reversed(gone), reversed(come), strict=False)))
        return pairs

    @cached_property
    def is_within_functions(self) -> bool:
        """Whether those are all that changed, apart from tests and imports."""

        def rest(index: CodeIndex, path: str, side: int) -> list[str]:
            spans = [(pair[side].start, pair[side].end) for pair in self.rewritten if pair[side].path == path]
            spans += [(each.start, each.end) for each in index.syntax.imports(path, index.text(path))]
            kept = (
                line for n, line in enumerate(index.lines(path), 1) if not any(a <= n <= b for a, b in spans)
            )
            return [line for line in kept if line.strip()]

        same = (rest(self.before, path, 0) == rest(self.after, path, 1) for path in self.code_paths)
        return bool(self.rewritten) and all(same)

    def unmet(self) -> Iterator[str]:
        intent = self.intent
        added = filter(self._is_surely_a_definition, intent.new_names if intent.kind == "add" else ())
        new = [*added, *(each.new for each in intent.renames), *intent.new_names * (intent.kind == "extend")]
        for name in (each.rpartition(".")[2] for each in new):
            if not self.after.find(name) and _plain(name) not in self._written:
                yield f"The goal asks for `{name}`, which does not exist."
        for name in intent.gone:
            was, now = (len(index.find(name.rpartition(".")[2])) for index in (self.before, self.after))
            if 0 < was <= now and all(each.new != name for each in intent.renames):
                yield f"`{name}` is still defined, and the goal asks for it to go."
        for name in intent.subjects if intent.kind == "signature" else ():
            had, has = (_parameters(index, name) for index in (self.before, self.after))
            if absent := [each for each in intent.new_names if _plain(each) not in self._written]:
                yield f"The goal asks for a parameter `{absent[0]}`, which `{name}` does not have."
            elif intent.new_names and had == has and not re.search(r"\*\*|\.\.\.|opt", has):
                yield f"The parameters of `{name}` are as they were."

    def same_signature(self) -> str:
        for name in self.intent.subjects:
            was, now = ([*map(index.signature, index.find(name))] for index in (self.before, self.after))
            if was == now:
                return f"The signature of `{name}` is as it was."
        return ""

    def _is_surely_a_definition(self, name: str) -> bool:
        """Not as in "add camelCase support"."""
        short = re.escape(name.rpartition(".")[2])
        shapes = rf"\b{short}\(|\b{short}\W* (?:{KINDS})\b|\b(?:{KINDS}|called|named) \W?{short}\b"
        return self.intent.is_answer or re.search(shapes, self.goal) is not None

    @cached_property
    def _written(self) -> set[str]:
        texts = ((path, self.after.text(path)) for path in self.paths)
        code = (code_only(path, text) if family_of(path) else f"{path} {text}" for path, text in texts)
        return set(map(_plain, identifiers(" ".join(code))))

    def unrelated(self) -> str:
        """Why the change cannot bear on the functions that the goal names; empty where it may."""
        goal, index = read_goal(self.before, self.goal, self.intent), self.before
        frames = (index.at(each.path, each.line) for each in goal.locations)
        named = [each for each in (*goal.symbols, *frames) if each and not in_tests(each)]
        if not named or not self.is_within_functions or any(each.kind != "function" for each in named):
            return ""
        around = [*named, *(caller for each in named for caller in index.callers(each)[:20])]
        reached = {*around, *(symbol for each in around for symbol in index.reach_of(each))}
        now_used = {
            each.label
            for name in named
            for new in self.after.find(name.label)
            for each in self.after.reach_of(new)
        }
        for was, _ in self.rewritten:
            is_near = (
                was in reached or was.label in now_used or not index.reach_of(was).keys().isdisjoint(named)
            )
            if is_near or was.kind != "function" or words(was.short_name) & goal.words:
                return ""
        changed, names = (
            some_of([each.name for each in side]) for side in ([p[0] for p in self.rewritten], named)
        )
        return f"The change is in {changed}, which has no bearing on {names}. Else add a test that shows it."

    def bypassed(self) -> Symbol | None:
        """A helper that a rewritten function has stopped calling, and that stays as it was."""
        kept = {each.label for _, now in self.rewritten for each in self.after.reach_of(now)}
        kept |= {was.label for was, _ in self.rewritten}
        dropped = (
            each for was, _ in self.rewritten for each in self.before.callees(was) if each.label not in kept
        )
        helpers = (
            each for each in dropped if each.kind in ("function", "method") and self.after.find(each.label)
        )
        return next((each for each in helpers if each.short_name not in identifiers(self.goal)), None)


def _functions(index: CodeIndex, path: str) -> list[Symbol]:
    return [
        each for each in index.symbols(path) if each.kind in ("function", "method") and not in_tests(each)
    ]


def _by_label(index: CodeIndex, paths: Sequence[str]) -> dict[str, list[Symbol]]:
    found: dict[str, list[Symbol]] = {}
    for each in (each for path in paths for each in _functions(index, path)):
        found.setdefault(each.label, []).append(each)
    return found


def _parameters(index: CodeIndex, name: str) -> str:
    return " ".join(
        each for found in index.find(name) for each in parameters_of(index.source(found), found.short_name)
    )


def _plain(name: str) -> str:
    """A project may spell `max_len` as `maxLen`."""
    return name.replace("_", "").lower()
