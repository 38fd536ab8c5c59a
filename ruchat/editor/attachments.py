"""A prompt's blocks as one message. A file of the project is named in it, and other text goes with it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlsplit

from acp import schema as s

from ruchat.agent.prompting import fenced
from ruchat.config.files import read_text
from ruchat.core.errors import ForbiddenPathError, UsageError
from ruchat.core.repository import is_secret_path
from ruchat.core.text import plain_text
from ruchat.git.repository import Repository
from ruchat.git.view import normalize

Block = (
    s.TextContentBlock
    | s.ImageContentBlock
    | s.AudioContentBlock
    | s.ResourceContentBlock
    | s.EmbeddedResourceContentBlock
)


@dataclass(frozen=True)
class Message:
    text: str
    attached: str


def message_of(blocks: Sequence[Block], repository: Repository) -> Message:
    words, attached = "", list[str]()
    for block in blocks:
        match block:
            case s.TextContentBlock():
                words += _after(words, block.text)
                continue
            case s.ResourceContentBlock():
                name, text = _resource(block.uri, None, repository)
            case s.EmbeddedResourceContentBlock(resource=s.TextResourceContents() as resource):
                name, text = _resource(resource.uri, resource.text, repository)
            case _:
                raise UsageError(
                    "ruchat reads only text, and no image, sound or binary file.", "Leave it out."
                )
        words += _after(words, name)
        attached += [f"{name}:\n{fenced(text)}"] * bool(text)
    if not words.strip():
        raise UsageError("The prompt is empty.", "Type a goal or a question.")
    return Message(words, "\n\n".join(attached))


def _after(words: str, more: str) -> str:
    return more if not words or words[-1].isspace() or more[:1] in " \n.,;:?!)" else f" {more}"


def _resource(uri: str, text: str | None, repository: Repository) -> tuple[str, str]:
    """Its name in the message, and its text unless the project holds just that. Nothing is fetched."""
    try:
        parts = urlsplit(uri)
        if parts.scheme != "file":
            return ("the attached text", text) if text else (uri, "")
        path = Path(unquote(parts.path)).resolve()
    except ValueError as error:
        raise UsageError(f"The link {uri!r} cannot be read: {error}.", "Leave it out.") from error
    if not path.is_relative_to(repository.root):
        if is_secret_path(path.as_posix()):
            raise ForbiddenPathError(
                f"{path.name} is a secret file, which no model is shown.", "Leave it out."
            )
        if text is None and not path.is_file():
            raise UsageError(f"Cannot read {path}: it is no file.", "Attach a text file.")
        # Without its ending, which would make it a file that the goal asks for.
        return f'the attached "{path.stem}"', read_text(path) if text is None else text
    name = normalize(path.relative_to(repository.root).as_posix()) or "."
    if path.is_dir():
        return f"`{name}/`", ""
    if repository.hidden([name]):
        raise ForbiddenPathError(
            f"{name} is a secret or ignored file, which no model is shown.", "Leave it out."
        )
    is_whole = text is None or (
        path.is_file() and plain_text(path.read_bytes()) == text.replace("\r\n", "\n")
    )
    return f"`{name}`", "" if is_whole else text or ""
