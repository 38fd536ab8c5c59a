"""Runs calls of the project's code, given as JSON, in the project's Python. That may be as old as 3.8."""

from __future__ import annotations

import ast
import asyncio
import contextlib
import importlib
import io
import json
import math
import re
import signal
import sys
import traceback
from pathlib import Path
from typing import Any

CALL_SECONDS = 2
MOST_SHOWN = 400


class TooSlowError(BaseException):
    pass


def load(name: str, path: str) -> Any:
    file = Path(path).resolve()
    top = file.parent
    while (top / "__init__.py").exists():
        top = top.parent
    sys.path.insert(0, str(top))
    module = ".".join(file.relative_to(top).with_suffix("").parts)
    return getattr(importlib.import_module(module.replace(".__init__", "")), name)


def names_for(snippet: dict[str, Any]) -> dict[str, Any]:
    loaded = {name: load(name, path) for name, path in snippet["imports"]}
    return {"true": True, "false": False, "null": None, **loaded}


def settled(got: Any) -> Any:
    got = asyncio.run(got) if asyncio.iscoroutine(got) and hasattr(got, "__await__") else got
    return list(got) if hasattr(got, "__next__") else got.tolist() if hasattr(got, "tolist") else got


def agrees(got: Any, expected: Any) -> bool:
    """People write a Decimal as a number, a tuple as a list, and a long fraction rounded."""
    if isinstance(expected, float) and hasattr(got, "__float__"):
        places = len(repr(expected).partition(".")[2])
        return math.isclose(float(got), expected) or (places > 1 and round(float(got), places) == expected)
    if isinstance(expected, (list, tuple)) and isinstance(got, (list, tuple)):
        return len(got) == len(expected) and all(agrees(got[n], each) for n, each in enumerate(expected))
    is_printed = isinstance(expected, str) and not isinstance(got, (int, float, bytes, list, type(None)))
    return bool(got == expected) or (is_printed and str(got) == expected)


def complaint(example: dict[str, Any]) -> str:
    call, wish = example["call"], f"but it should give {example['expected']}"
    try:
        names = names_for(example)
        expected = eval(example["expected"], names)
        exec("\n".join(example["setup"]), names)
    except Exception as error:  # noqa: BLE001  importing runs the project's code
        return f"cannot run {call}: {error}"
    try:
        got = settled(eval(call, names))
    except Exception as error:  # noqa: BLE001
        inner = error.__traceback__ and error.__traceback__.tb_next
        if not (inner and inner.tb_next):  # the call itself is at fault, not the code that it calls
            return f"cannot run {call}: {error}"
        return f"{call} raises {type(error).__name__} ({error}), {wish}"
    try:
        return "" if agrees(got, expected) else f"{call} gives {got!r}, {wish}"
    except (TypeError, ValueError) as error:
        return f"cannot run {call}: {error}"


def shown(value: Any) -> str:
    if isinstance(value, (set, frozenset)):
        return "{" + ", ".join(sorted(map(shown, value))) + "}"
    is_opaque = repr(value) == object.__repr__(value) and hasattr(value, "__dict__")
    text = f"{type(value).__name__}({vars(value)})" if is_opaque else repr(value)
    return re.sub(r" at 0x\w+", "", text)[:MOST_SHOWN]


def keeping_arguments(call: str) -> Any:
    """The call, with each argument kept, since a function may change one in place."""
    tree = ast.parse(call, mode="eval")
    if isinstance(tree.body, ast.Call):
        keep = ast.Name("ruchat_keep", ast.Load())
        tree.body.args = [
            a if isinstance(a, ast.Starred) else ast.Call(keep, [a], []) for a in tree.body.args
        ]
    return compile(ast.fix_missing_locations(tree), "<call>", "eval")


def is_ours(file: str) -> bool:
    return file.startswith(f"{ROOT}/") and "site-packages" not in file


def observed(snippet: dict[str, Any]) -> dict[str, Any] | None:
    """None where the snippet itself is at fault."""
    printed, kept, ran = io.StringIO(), [], set()
    found: dict[str, Any]

    def keep(argument: Any) -> Any:
        kept.append(argument)
        return argument

    def trace(frame: Any, *_: Any) -> Any:
        ran.add((frame.f_code.co_filename, frame.f_lineno))
        return trace if frame.f_code.co_filename in traced else None

    traced = {str(Path(path).resolve()) for _, path in snippet["imports"]}
    try:
        names = {**names_for(snippet), "ruchat_keep": keep}
    except Exception:  # noqa: BLE001
        return None
    given = set(names) | {"__builtins__"}
    try:
        signal.alarm(CALL_SECONDS * (1 if snippet["is_one_of_many"] else 5))
        sys.settrace(trace)
        with contextlib.redirect_stdout(printed):
            exec("\n".join(snippet["setup"]), names)
            found = {"value": shown(settled(eval(keeping_arguments(snippet["call"]), names)))}
    except (Exception, SystemExit, TooSlowError) as error:  # noqa: BLE001
        frames = [each for each in traceback.extract_tb(error.__traceback__) if is_ours(each.filename)]
        if not frames:
            return None
        found = {"error": f"{type(error).__name__}: {error}"[:MOST_SHOWN]}
        found["is_deliberate"] = (frames[-1].line or "").startswith("raise")
        found["locations"] = places((each.filename, each.lineno) for each in frames[-8:])
    finally:
        sys.settrace(None)
        signal.alarm(0)
    left = [*kept, *(names[name] for name in sorted(set(names) - given))]
    found["effects"] = printed.getvalue()[:MOST_SHOWN] + " ".join(map(shown, left))
    return {**found, "lines": places(sorted(each for each in ran if each[0] in traced))}


def places(frames: Any) -> list[dict[str, Any]]:
    return [{"path": file[len(str(ROOT)) + 1 :], "line": line or 0} for file, line in frames]


def too_slow(*_: Any) -> None:
    raise TooSlowError("it does not end")


ROOT = Path.cwd().resolve()

if __name__ == "__main__":
    if sys.argv[1] == "observe":
        signal.signal(signal.SIGALRM, too_slow)
        snippets = json.loads(Path(sys.argv[2]).read_text(encoding="utf-8"))
        for number, each in enumerate(snippets):
            seen = observed({**each, "is_one_of_many": len(snippets) > 5})
            sys.stdout.write(f"\nobserved {number} {json.dumps(seen)}\n")
        sys.exit(0)
    said = complaint(json.loads(sys.argv[1]))
    sys.exit("example failed: " + " ".join(said.split("\n"))[:600] if said else 0)
