"""A tool that a user adds. Its arguments are known only when ruchat runs."""

from typing import Any, ClassVar
from warnings import catch_warnings, simplefilter

from pydantic import BaseModel, ConfigDict, create_model, model_validator

from ruchat.core.chat import ToolSpec
from ruchat.tools.inspection import Inspection
from ruchat.tools.tool import spec_of


def shape_of(name: str, fields: dict[str, Any]) -> type[BaseModel]:
    with catch_warnings():
        simplefilter("ignore")  # an argument called `json` or `copy` hides only a method that is never used
        return create_model(name, __config__=ConfigDict(extra="forbid"), **fields)


class UsersTool(Inspection):
    model_config = ConfigDict(extra="allow")

    is_repeatable: ClassVar = False
    description: ClassVar[str]
    shape: ClassVar[type[BaseModel]]  # apart from the class, so that an argument may be called `name`

    @model_validator(mode="before")
    @classmethod
    def _has_the_shape(cls, given: Any) -> dict[str, Any]:
        return dict(iter(cls.shape.model_validate(given)))

    @classmethod
    def spec(cls) -> ToolSpec:
        return spec_of(cls.name, cls.description, cls.shape)

    @property
    def arguments(self) -> dict[str, Any]:
        return self.model_extra or {}
