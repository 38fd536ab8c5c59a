"""The filter language of `--where`, compiled to SQL. Values travel as parameters."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from difflib import get_close_matches
from typing import NoReturn

from ruchat.core.errors import UsageError
from ruchat.core.retrieval import Passage
from ruchat.core.text import regex

MAX_CHARACTERS = 2_000
MAX_DEPTH = 12  # SQLite's parser has a small stack
FIELDS = {name: field.annotation for name, field in Passage.model_fields.items()}

_TOKEN = regex(
    r"""(?P<text>'(?:[^']|'')*'|"(?:[^"]|"")*")|(?P<number>-?[0-9]{1,15}(?:\.[0-9]+)?)(?![\w.])"""
    r"|(?P<word>\w+)|(?P<mark><=|>=|!=|<>|==|\S)"
)
_COMPARISONS = ("=", "==", "!=", "<>", "<", "<=", ">", ">=")
_EXAMPLES: dict[object, str] = {str: "a text in quotes", int: "a number", bool: "true or false"}

Value = str | float


@dataclass(frozen=True)
class Filter:
    sql: str = "1"
    values: tuple[Value, ...] = ()

    def joined(self, word: str, other: "Filter") -> "Filter":
        return Filter(f"{self.sql} {word} {other.sql}", self.values + other.values)

    def within(self, template: str) -> "Filter":
        return Filter(template.format(self.sql), self.values)


EVERYTHING = Filter()


def parse_where(text: str) -> Filter:
    if len(text) > MAX_CHARACTERS:
        raise UsageError(f"--where is over the limit of {MAX_CHARACTERS:,} characters.", "Shorten it.")
    return _Parser(text.encode(errors="replace").decode()).whole()


class _Parser:
    def __init__(self, text: str) -> None:
        self._text = text
        self._tokens = list(_TOKEN.finditer(text))[::-1]
        self._depth = 0

    def whole(self) -> Filter:
        condition = self._any()
        if self._tokens:
            self._fail("expected AND, OR or the end")
        return condition.within("({})")

    def _any(self) -> Filter:
        return self._chain("OR", lambda: self._chain("AND", self._term))

    def _chain(self, word: str, part: Callable[[], Filter]) -> Filter:
        condition = part()
        while self._take(word):
            condition = condition.joined(word, part())
        return condition

    def _term(self) -> Filter:
        self._depth += 1
        if self._depth > MAX_DEPTH:
            self._fail(f"it is nested deeper than {MAX_DEPTH} levels")
        if self._take("NOT"):
            condition = self._term().within("NOT {}")
        elif self._take("("):
            condition = self._any().within("({})")
            self._expect(")")
        else:
            condition = self._comparison()
        self._depth -= 1
        return condition

    def _comparison(self) -> Filter:
        field = self._next.lower()
        if field not in FIELDS:
            near = "".join(f"; did you mean {name}?" for name in get_close_matches(field, FIELDS, n=1))
            self._fail(f"expected a field ({', '.join(FIELDS)}){near}")
        self._tokens.pop()
        if operator := self._take(*_COMPARISONS):
            return Filter(f'"{field}" {operator} ?', (self._value(field),))
        negation = "NOT " if self._take("NOT") else ""
        if FIELDS[field] is str and self._take("CONTAINS"):
            return Filter(f'{negation}instr("{field}", ?) > 0', (self._value(field),))
        if not self._take("IN"):
            self._fail(f"expected a comparison{', CONTAINS' * (FIELDS[field] is str)} or IN")
        closing = {"[": "]", "(": ")"}[self._expect("[", "(")]
        values = [self._value(field)]
        while self._expect(",", closing) == ",":
            values.append(self._value(field))
        return Filter(f'"{field}" {negation}IN ({", ".join("?" * len(values))})', tuple(values))

    def _value(self, field: str) -> Value:
        wanted, written = FIELDS[field], self._next
        kind = self._tokens[-1].lastgroup if self._tokens else None
        value: Value
        if wanted is str and kind == "text":
            value = written[1:-1].replace(written[0] * 2, written[0])
        elif wanted is int and kind == "number":
            value = float(written)
        elif wanted is bool and written.lower() in ("true", "false"):
            value = written.lower() == "true"
        elif written in ("'", '"'):
            self._fail("this quote is never closed")
        else:
            self._fail(f"expected {_EXAMPLES[wanted]}")
        self._tokens.pop()
        return value

    @property
    def _next(self) -> str:
        return self._tokens[-1][0] if self._tokens else ""

    def _take(self, *words: str) -> str:
        return self._tokens.pop()[0].upper() if self._next.upper() in words else ""

    def _expect(self, *words: str) -> str:
        return self._take(*words) or self._fail(f"expected {' or '.join(map(repr, words))}")

    def _fail(self, problem: str) -> NoReturn:
        at = self._tokens[-1].start() if self._tokens else len(self._text)
        line = re.sub(r"\s", " ", self._text)
        raise UsageError(f"--where, column {at + 1}: {problem}", f"  {line}\n  {' ' * at}^")
