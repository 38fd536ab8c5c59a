"""The room, a thread for each task and direct messages, each with a cursor for each reader."""

from collections.abc import Sequence
from dataclasses import dataclass

from ruchat.backlog.records import Post
from ruchat.core.errors import UsageError
from ruchat.database import Database, now

ROOM = "room"
MAX_POST_CHARACTERS = 8_000
PAGE = 500
_SELECT = """
    SELECT posts.id, channel, slug, name, posts.worker, text, sent FROM posts
    LEFT JOIN members ON members.id = sender
    LEFT JOIN tasks ON channel LIKE 'task:%' AND tasks.id = CAST(substr(channel, 6) AS INTEGER)
"""


def thread(task: int) -> str:
    return f"task:{task}"


def inbox(member: int) -> str:
    return f"direct:{member}"


@dataclass(frozen=True)
class Posts:
    database: Database

    def add(self, channel: str, text: str, sender: int | None = None, worker: str | None = None) -> Post:
        if len(text) > MAX_POST_CHARACTERS:
            raise UsageError(f"A post may have {MAX_POST_CHARACTERS:,} characters.", "Shorten it.")
        insert = "INSERT INTO posts VALUES (NULL, ?, ?, ?, ?, ?) RETURNING id"
        [(id,)] = self.database.rows(insert, channel, sender, worker, text, now())
        return self._where("posts.id = ?", id)[0]

    def unread(self, member: int, channels: Sequence[str]) -> list[Post]:
        """The oldest page of each channel. The cursors move past it."""
        found: list[Post] = []
        with self.database.transaction():
            for channel in channels:
                cursor = "coalesce((SELECT post FROM cursors WHERE member = ? AND channel = ?), 0)"
                clause = f"channel = ? AND posts.id > {cursor} ORDER BY posts.id LIMIT {PAGE}"
                if page := self._where(clause, channel, member, channel):
                    self.database.rows("REPLACE INTO cursors VALUES (?, ?, ?)", member, channel, page[-1].id)
                found += page
        return sorted(found, key=lambda post: post.id)

    def all_in(self, channels: Sequence[str]) -> list[Post]:
        return sorted(
            (post for each in channels for post in self._where("channel = ?", each)), key=lambda p: p.id
        )

    def of_workers(self, after: int = 0) -> list[Post]:
        return self._where("posts.id > ? AND posts.worker IS NOT NULL ORDER BY posts.id", after)

    def latest(self) -> int:
        return int(self.database.rows("SELECT coalesce(max(id), 0) FROM posts")[0][0])

    def _where(self, clause: str, *parameters: object) -> list[Post]:
        rows = self.database.rows(f"{_SELECT} WHERE {clause}", *parameters)
        return [Post(id, channel.partition(":")[0], *rest) for id, channel, *rest in rows]
