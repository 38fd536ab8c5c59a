"""Regular expressions that are compiled at first use. A run needs few of the hundreds that it imports."""

import re
from typing import Any, AnyStr, cast


class _Later:
    def __init__(self, pattern: Any, flags: int) -> None:
        self.pattern = pattern
        self._flags = flags

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        setattr(self, name, method := getattr(re.compile(self.pattern, self._flags), name))
        return method


def regex(pattern: AnyStr, flags: int = 0) -> re.Pattern[AnyStr]:
    """Use its methods; the functions of `re` do not take it."""
    return cast("re.Pattern[AnyStr]", _Later(pattern, flags))
