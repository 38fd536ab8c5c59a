"""A local coding agent that turns a goal into a verified git commit.

    result = asyncio.run(ruchat.run(ruchat.Order(goal="Fix median", repo=Path("."))))

Only the names in `__all__` are public. They load on first use, so that the command line starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ruchat.app.api import run
    from ruchat.app.order import Order
    from ruchat.config.plugins import Registry
    from ruchat.core.chat import ChatRequest, ModelFacts, Reply
    from ruchat.core.errors import RuchatError
    from ruchat.core.extension import ModelBackend, Report, Situation, Tree
    from ruchat.core.result import Result
    from ruchat.core.retrieval import VectorStore

__version__ = "0.1.0"
__all__ = [
    "ChatRequest",
    "ModelBackend",
    "ModelFacts",
    "Order",
    "Registry",
    "Reply",
    "Report",
    "Result",
    "RuchatError",
    "Situation",
    "Tree",
    "VectorStore",
    "__version__",
    "run",
]

_HOMES = {
    "run": "app.api",
    "Order": "app.order",
    "Registry": "config.plugins",
    "Result": "core.result",
    "RuchatError": "core.errors",
    "VectorStore": "core.retrieval",
    **dict.fromkeys(("ChatRequest", "ModelFacts", "Reply"), "core.chat"),
    **dict.fromkeys(("ModelBackend", "Report", "Situation", "Tree"), "core.extension"),
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'ruchat' has no attribute {name!r}")
    return getattr(import_module(f"ruchat.{_HOMES[name]}"), name)
