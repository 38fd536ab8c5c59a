"""Moving a top-level definition to another file, with its imports and its users."""

from ruchat.code.index import CodeIndex
from ruchat.core.errors import UsageError


def move_definition(index: CodeIndex, path: str, name: str, to: str) -> dict[str, str]:
    raise UsageError(f"`{name}` cannot be moved.", "Use write_file and edit_file.")
