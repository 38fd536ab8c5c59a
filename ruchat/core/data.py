"""The base classes of all recorded and all user-written data."""

from pydantic import BaseModel, ConfigDict


class Frozen(BaseModel):
    """An immutable value that survives a trip through JSON."""

    model_config = ConfigDict(frozen=True, defer_build=True)


class Strict(Frozen):
    """A value that someone else writes, where an unknown key is a mistake."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)
