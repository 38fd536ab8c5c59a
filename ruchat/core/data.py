"""The base classes of all recorded and all user-written data."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeVar

from pydantic import BaseModel, ConfigDict

Item = TypeVar("Item")


class Frozen(BaseModel):
    """An immutable value that survives a trip through JSON."""

    model_config = ConfigDict(frozen=True, defer_build=True)


class Strict(Frozen):
    """A value that someone else writes, where an unknown key is a mistake."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


def batched(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch
