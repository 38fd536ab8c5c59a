"""Runs one example from a goal, given as JSON, in the project's Python. That may be as old as 3.8."""

from __future__ import annotations

import asyncio
import importlib
import json
import math
import sys
from pathlib import Path
from typing import Any


def load(name: str, path: str) -> Any:
    file = Path(path).resolve()
    top = file.parent
    while (top / "__init__.py").exists():
        top = top.parent
    sys.path.insert(0, str(top))
    module = ".".join(file.relative_to(top).with_suffix("").parts)
    return getattr(importlib.import_module(module.replace(".__init__", "")), name)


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
    names: dict[str, Any] = {"true": True, "false": False, "null": None}
    try:
        expected = eval(example["expected"], names)
        names.update({name: load(name, path) for name, path in example["imports"]})
    except Exception as error:  # noqa: BLE001  importing runs the project's code
        return f"cannot run {call}: {error}"
    try:
        got = eval(call, names)
        got = asyncio.run(got) if asyncio.iscoroutine(got) and hasattr(got, "__await__") else got
        got = list(got) if hasattr(got, "__next__") else got.tolist() if hasattr(got, "tolist") else got
    except Exception as error:  # noqa: BLE001
        inner = error.__traceback__ and error.__traceback__.tb_next
        if not (inner and inner.tb_next):  # the call itself is at fault, not the code that it calls
            return f"cannot run {call}: {error}"
        return f"{call} raises {type(error).__name__} ({error}), {wish}"
    try:
        return "" if agrees(got, expected) else f"{call} gives {got!r}, {wish}"
    except (TypeError, ValueError) as error:
        return f"cannot run {call}: {error}"


if __name__ == "__main__":
    said = complaint(json.loads(sys.argv[1]))
    sys.exit("example failed: " + " ".join(said.split("\n"))[:600] if said else 0)
