"""Running calls of the project's code, to see what they give."""

import json
import posixpath
import re
import shlex
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from ruchat.checks.environment import FIRST, Environment, Timeouts
from ruchat.checks.results import PROGRAMS
from ruchat.checks.runner import Check
from ruchat.core.checks import Observation, Snippet
from ruchat.core.text import regex

_INTERPRETED = Timeouts(total=60, test=20, silence=20)
_COMPILED = Timeouts(total=FIRST.silence, test=20, silence=FIRST.silence)
_OBSERVED = regex(r"^observed (\d+) (.*)$", re.M)

_GO_FILE = """package {package}

import (
\t"fmt"
\t"testing"
)

func ruchatObserve(number int, run func() string) {{
\tdefer func() {{
\t\tif cause := recover(); cause != nil {{
\t\t\tfmt.Printf("\\nobserved %d !panic: %v\\n", number, cause)
\t\t}}
\t}}()
\tfmt.Printf("\\nobserved %d =%s\\n", number, run())
}}

func ruchatShow(values ...interface{{}}) (text string) {{
\tfor _, value := range values {{
\t\tif cause, isError := value.(error); isError {{
\t\t\tvalue = cause.Error()
\t\t}}
\t\ttext += fmt.Sprintf("%#v ", value)
\t}}
\treturn text
}}

func TestRuchatObserve(t *testing.T) {{
{calls}
}}
"""
_GO_CALL = "ruchatObserve({number}, func() string {{\n{setup}\nreturn ruchatShow({call})\n}})"
_RUST_MODULE = """

#[cfg(test)]
#[allow(warnings)]
mod ruchat_observe {{
    use super::*;
    {uses}

    fn observe(number: usize, run: fn() -> String) {{
        match std::panic::catch_unwind(run) {{
            Ok(value) => println!("\\nobserved {{}} ={{}}", number, value),
            Err(cause) => {{
                let said = cause.downcast_ref::<&str>().map(|text| text.to_string());
                let said = said.or(cause.downcast_ref::<String>().cloned());
                println!("\\nobserved {{}} !panic: {{}}", number, said.unwrap_or_default())
            }}
        }}
    }}

    #[test]
    fn run() {{
        {calls}
    }}
}}
"""
_RUST_CALL = 'observe({number}, || {{\n{setup}\nformat!("{{:?}}", {call})\n}});'


async def observe(
    environment: Environment, tree: str, snippets: Sequence[Snippet]
) -> list[Observation | None]:
    """None for one that cannot run. They share a language and, if that is compiled, their subject."""
    if not snippets or await environment.prepare(tree):
        return [None] * len(snippets)
    with environment.reports() as folder:
        check = _check(environment, snippets, folder)
        limits = _INTERPRETED if snippets[0].language in PROGRAMS else _COMPILED
        run = await environment.execute(check, (), limits, folder)
    environment.worktree.restore(tree)
    found = {int(number): _observation(said) for number, said in _OBSERVED.findall(run.finished.output)}
    return [found.get(number) for number in range(len(snippets))]


def _observation(said: str) -> Observation | None:
    said = re.sub(r"\b0x[\da-f]{8,}", "", said.strip())
    if said.startswith(("=", "!")):
        return Observation(value=said[1:400]) if said[0] == "=" else Observation(error=said[1:400])
    with suppress(ValidationError):
        return Observation.model_validate_json(said)
    return None


def _check(environment: Environment, snippets: Sequence[Snippet], folder: Path) -> Check:
    language, path, given = snippets[0].language, snippets[0].imports[0][1], folder / "snippets"
    home, source, quoted = posixpath.dirname(path), shlex.quote(path), shlex.quote(str(given))
    if language == "go":
        given.write_text(_go(snippets, (environment.worktree.read(path) or b"").decode(errors="replace")))
        line = f"cp {quoted} ruchat_observe_test.go && go test -v -vet=off -timeout=20s -run RuchatObserve ."
        return Check("snippets", line, "example", folder=home)
    if language == "rust":
        given.write_text(_rust(snippets, path))
        target = "--lib" if f"{_crate_of(path)}src/lib.rs" in environment.worktree.blobs() else "--bins"
        test = f"cargo test {target} ruchat_observe -- --nocapture"
        return Check("snippets", f"cat {quoted} >> {source} && cd ./{shlex.quote(home)} && {test}", "example")
    given.write_text(json.dumps([each.model_dump() for each in snippets]))
    return Check("snippets", f"{PROGRAMS[language]} observe {quoted}", "example")


def _go(snippets: Sequence[Snippet], source: str) -> str:
    def setup(snippet: Snippet) -> str:
        declared = re.findall(
            r"\w+", " ".join(each.partition(":=")[0] for each in snippet.setup if ":=" in each)
        )
        return "\n".join([*snippet.setup, *(f"_ = {name}" for name in declared if name != "_")])

    package = re.search(r"^package (\w+)", source, re.M)
    calls = (_GO_CALL.format(number=n, setup=setup(each), call=each.call) for n, each in enumerate(snippets))
    return _GO_FILE.format(package=package[1] if package else "main", calls="\n".join(calls))


def _crate_of(path: str) -> str:
    return f"/{path}".rpartition("/src/")[0][1:] + "/" * ("/src/" in path)


def _rust(snippets: Sequence[Snippet], subject: str) -> str:
    """A module at the end of the subject's file sees what is private there."""
    used = {(name, path) for each in snippets for name, path in each.imports if path != subject}
    routes = {
        name: re.sub(r"(/?\b(lib|main|mod))?\.rs$", "", path.rpartition("src/")[2]) for name, path in used
    }
    uses = ("::".join(filter(None, ["use crate", *route.split("/"), name])) for name, route in routes.items())
    calls = (
        _RUST_CALL.format(number=n, setup="".join(f"{s};\n" for s in each.setup), call=each.call)
        for n, each in enumerate(snippets)
    )
    return _RUST_MODULE.format(uses="".join(f"{each};" for each in sorted(uses)), calls="\n".join(calls))
