"""The names that an edit to Python brings in and nothing defines. No compiler would tell."""

import builtins
import re
import symtable
import warnings

_INJECTED = {"_", "reveal_type", "WindowsError", "get_ipython"}


def undefined_names(old: str, new: str) -> list[str]:
    before, after = _free_names(old), _free_names(new)
    if before is None or after is None or "import *" in new or "globals()" in new:
        return []
    if after <= before:
        return []
    excused = " ".join(re.findall(r"(?m)^.*# *(?:noqa|type: *ignore).*|^.*\n.*NameError.*\n.*", new))
    names = after - before - set(re.findall(r"\w+", excused)) - _INJECTED
    return sorted(name for name in names if not hasattr(builtins, name) and not name.startswith("__"))


def _free_names(source: str) -> set[str] | None:
    """None for code that this Python cannot read."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tables = [symtable.symtable(source, "", "exec")]
    except (SyntaxError, ValueError, RecursionError):
        return None
    for table in tables:
        tables += table.get_children()
    names = [
        name for table in tables for name in table.get_symbols() if table is tables[0] or name.is_global()
    ]
    bound = {name.get_name() for name in names if name.is_assigned() or name.is_imported()}
    return {name.get_name() for name in names if name.is_referenced()} - bound
