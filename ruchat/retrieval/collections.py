"""db_config.json: the collections of the index."""

from typing import Annotated, Self

from pydantic import ConfigDict, Field, field_validator, model_validator

from ruchat.config.settings import OneOrMany
from ruchat.core.data import Frozen
from ruchat.core.retrieval import CODE, HISTORY, MEMORY
from ruchat.core.text import regex

_NAME = regex(r"(?!.*\.\.|[0-9.]+$)[A-Za-z0-9][A-Za-z0-9._-]{1,58}[A-Za-z0-9]")


class Collection(Frozen):
    model_config = ConfigDict(extra="allow")  # descriptive keys are kept, and mean nothing to ruchat

    name: str
    description: str | None = None
    embedding_model: str | None = None
    metadata_keys: tuple[str, ...] | None = None
    paths: OneOrMany = ()  # patterns of the files that it holds; `code` holds all by default

    @field_validator("name")
    @classmethod
    def _is_usable(cls, name: str) -> str:
        if not _NAME.fullmatch(name):
            raise ValueError(
                f"{name!r} is no collection name: use 3 to 60 letters, digits, dots, dashes and underscores,"
                " with a letter or digit at both ends"
            )
        return name

    @property
    def holds_files(self) -> bool:
        return self.name == CODE or (bool(self.paths) and self.name not in (HISTORY, MEMORY))


class Collections(Frozen):
    collections: Annotated[tuple[Collection, ...], Field(max_length=100)]
    default_n_results: Annotated[int, Field(ge=1, le=1000)] = 6

    @model_validator(mode="after")
    def _names_differ(self) -> Self:
        names = [each.name.lower() for each in self.collections]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"the collection {repeated[0]!r} is given twice")
        return self

    @property
    def by_name(self) -> dict[str, Collection]:
        """The built-in ones are always there."""
        return {each.name: each for each in (*BUILT_IN.collections, *self.collections)}


BUILT_IN = Collections(
    collections=(
        Collection(name=CODE, description="The repository's files, by definition."),
        Collection(name=HISTORY, description="Commit messages and their hunks."),
        Collection(name=MEMORY, description="What you and earlier runs want remembered."),
    )
)
