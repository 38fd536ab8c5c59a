"""A local coding agent that turns a goal into a verified git commit.

    result = asyncio.run(ruchat.run(ruchat.Order(goal="Fix median", repo=Path("."))))

Only the names in `__all__` are public. They load on first use, so that the command line starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ruchat.app.launch import run
    from ruchat.app.order import Order
    from ruchat.core.errors import RuchatError
    from ruchat.core.result import Result

__version__ = "0.1.0"
__all__ = ["Order", "Result", "RuchatError", "__version__", "run"]

_HOMES = {"run": "app.launch", "Order": "app.order", "Result": "core.result", "RuchatError": "core.errors"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'ruchat' has no attribute {name!r}")
    return getattr(import_module(f"ruchat.{_HOMES[name]}"), name)
