"""A plugin's vector store. Whatever goes wrong in it is reported under the plugin's name."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from ruchat.core.extension import PluginError
from ruchat.core.retrieval import VectorStore, VectorStoreError


class PluggedStore:
    def __init__(self, plugin: str, open_store: Callable[[Path], VectorStore], folder: Path) -> None:
        self._plugin = plugin
        self._store = self._guarded(open_store, folder)

    def __getattr__(self, method: str) -> Callable[..., Any]:
        return partial(self._guarded, lambda *given: getattr(self._store, method)(*given))

    def _guarded(self, action: Callable[..., Any], *given: Any) -> Any:
        try:
            return action(*given)
        except Exception as error:
            blame = PluginError(self._plugin, "failed as a vector store", error)
            raise VectorStoreError(blame.cause, blame.remedy) from error
