"""Functions that are declared but not yet written."""

import re

from ruchat.code.index import CodeIndex
from ruchat.core.regex import regex
from ruchat.core.symbols import Symbol

_STUB_MARK = regex(r"\b(todo|unimplemented)!|not ?(yet )?implemented|\bTODO\b|UnsupportedOperation", re.I)
_STUB_BODY = regex(r"(pass|\.\.\.|(raise|throw|panic|todo!|unimplemented!)[^;]*|return\b[^;(]{0,8})?;?")


def is_stub(index: CodeIndex, symbol: Symbol) -> bool:
    if symbol.kind not in ("function", "method") or symbol.end - symbol.body > 6:
        return False
    lines = index.resolver.code(symbol).split("\n")
    body = " ".join(lines[symbol.body - symbol.start :])
    if symbol.short_name in lines[min(symbol.body, symbol.end) - symbol.start] and symbol.body <= symbol.end:
        body = re.split(r"\{|\)[^:]*:", body, maxsplit=1)[-1]
    body = body.strip().removesuffix("}").strip()
    source = index.source(symbol)
    if not _STUB_BODY.fullmatch(body) or re.search(r"@\w*\.?(abstract|overload)", source):
        return False
    if symbol.kind == "method" and _is_overridden(index, symbol):
        return False
    return bool(_STUB_MARK.search(source)) or (body in ("", "pass", "...") and symbol.short_name[0] != "_")


def _is_overridden(index: CodeIndex, method: Symbol) -> bool:
    kind = index.resolver.owner(method)
    owners = (index.resolver.owner(other) for other in index.find(method.short_name)[:50] if other != method)
    return any(owner and kind in index.resolver.lineage(owner)[1:] for owner in owners)
