"""Cuts a test out of a file in Python, JavaScript, Go or Rust, going by its indentation."""

import re
from collections.abc import Iterator

_TEST = rb"""
    ^(?P<indent>[ \t]*)
    (?:(?:@|\#|//).*\n(?P=indent))*                    # comments, decorators and attributes
    (?:(?:async[ ])?(?:def|func|fn)[ ]%(name)b\( | (?:test|it)\((?P<quote>["'`])%(name)b(?P=quote))
    .*\n?
    (?:(?:[ \t]*\r?\n)*(?P=indent)[ \t)}].*\n?)*       # deeper lines, and closing brackets
    (?:[ \t]*\r?\n)*
"""


def without_test(source: bytes, name: str) -> Iterator[bytes]:
    """What is left of the file, once for each test of that name."""
    pattern = _TEST % {b"name": re.escape(name.encode())}
    for test in re.finditer(pattern, source, re.MULTILINE | re.VERBOSE):
        before, after = source[: test.start()], source[test.end() :]
        yield before + after if after else before.rstrip() + b"\n"
