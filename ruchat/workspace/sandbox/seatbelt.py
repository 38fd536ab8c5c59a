"""Confines writes on macOS. Untested there, so it is used only after the probe has seen it start."""

from collections.abc import Sequence
from pathlib import Path

# The system's own tools ignore TMPDIR and write to /private/var/folders.
_ALWAYS = '(subpath "/dev") (subpath "/private/var/folders")'


def seatbelt(writable: Sequence[Path]) -> list[str]:
    """The words to put before a command. Paths go in as parameters, so that they need no quoting."""
    parameters = [word for number, path in enumerate(writable) for word in ("-D", f"P{number}={path}")]
    rules = " ".join(f'(subpath (param "P{number}"))' for number in range(len(writable)))
    profile = f"(version 1) (allow default) (deny file-write*) (allow file-write* {_ALWAYS} {rules})"
    return ["/usr/bin/sandbox-exec", *parameters, "-p", profile]
