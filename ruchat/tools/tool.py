"""A tool is a name, pydantic arguments, an effect and a function."""

from abc import abstractmethod
from functools import cache
from inspect import cleandoc
from typing import Any, ClassVar, Generic, Literal, TypeVar, get_type_hints

from pydantic import BaseModel, TypeAdapter

from ruchat.core.chat import ToolSpec
from ruchat.core.data import Strict
from ruchat.tools.workbench import Workbench

Outcome = TypeVar("Outcome")


class Call(Strict):
    """Something that a model can ask for. Fields are the arguments; the docstring is what the model reads."""

    name: ClassVar[str]
    effect: ClassVar[Literal["read", "write", "execute"]] = "read"
    budget: ClassVar[int] = 4  # uses in one question
    is_answer: ClassVar[bool] = False  # ends the question, and the stage decides what follows

    @classmethod
    def spec(cls) -> ToolSpec:
        return spec_of(cls.name, cleandoc(cls.__doc__ or ""), cls)


def spec_of(name: str, description: str, arguments: type[BaseModel]) -> ToolSpec:
    schema = arguments.model_json_schema()
    properties = {
        field: {key: value for key, value in facts.items() if key in ("type", "description", "enum", "items")}
        for field, facts in schema["properties"].items()
    }
    parameters = {"type": "object", "properties": properties, "required": schema.get("required", [])}
    return ToolSpec(name=name, description=description, parameters=parameters)


class Tool(Call, Generic[Outcome]):
    is_repeatable: ClassVar[bool] = True  # whether a replay may run it again, and expect the same outcome

    @abstractmethod
    async def run(self, bench: Workbench) -> Outcome: ...


@cache
def outcome_codec(tool: type[Tool[Any]]) -> TypeAdapter[Any]:
    """Carries a tool's outcome into the journal and back."""
    return TypeAdapter(get_type_hints(tool.run)["return"])
