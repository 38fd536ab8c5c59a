"""What the user and earlier runs want remembered. The index holds only a copy."""

import hashlib
from dataclasses import dataclass

from ruchat.core.data import Frozen
from ruchat.core.errors import UsageError
from ruchat.core.retrieval import MAX_MEMORY_CHARACTERS
from ruchat.database import Database, now

COLLECTIONS = "collections"  # the choice that turns retrieval and memory on


class Memory(Frozen):
    id: str
    text: str
    added: str
    run: str | None = None  # the run that wrote it


@dataclass(frozen=True)
class Memories:
    database: Database

    def add(self, text: str, run: str | None = None) -> Memory:
        """The same words again are the same memory."""
        if len(text) > MAX_MEMORY_CHARACTERS:
            raise UsageError(
                f"A memory may have {MAX_MEMORY_CHARACTERS:,} characters.", "Put longer rules in AGENTS.md."
            )
        text = text.encode(errors="replace").decode().replace("\r\n", "\n").strip("\ufeff \t\n")
        if not text:
            raise UsageError("The memory is empty.", 'Say it: ruchat memory add "Prices are whole cents."')
        id = hashlib.sha256(" ".join(text.split()).encode()).hexdigest()[:10]
        self.database.rows("INSERT OR IGNORE INTO memories VALUES (NULL, ?, ?, ?, ?)", id, text, now(), run)
        return self.all(id)[0]

    def all(self, prefix: str = "") -> list[Memory]:
        query = "SELECT id, text, added, run FROM memories WHERE substr(id, 1, ?) = ? ORDER BY number"
        rows = self.database.rows(query, len(prefix), prefix.encode(errors="replace").decode())
        return [Memory(id=id, text=text, added=added, run=run) for id, text, added, run in rows]

    def forget(self, prefix: str) -> Memory:
        found = self.all(prefix) if prefix else []
        if len(found) != 1:
            problem = "fits several memories" if found else "is no memory's id"
            raise UsageError(f"{prefix!r} {problem}.", "`ruchat memory list` shows the ids.")
        self.database.rows("DELETE FROM memories WHERE id = ?", found[0].id)
        return found[0]
