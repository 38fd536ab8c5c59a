"""The protocol on standard input and output, which nothing else may then use."""

import asyncio
import json
import os
import signal
import stat
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, cast

import acp

from ruchat.core.errors import UsageError
from ruchat.editor.agent import EditorAgent
from ruchat.runs.order import Order

MAX_MESSAGE_BYTES = 50_000_000


async def serve(order: Order) -> None:
    """Until the editor closes the connection. Each of its sessions has the order's options."""
    if not all(map(_is_a_stream, (0, 1))):
        raise UsageError(
            "`ruchat acp` needs pipes for its standard input and output.",
            "An editor starts it. In a terminal, use `ruchat chat`.",
        )
    lines = _Lines(*await acp.stdio_streams(MAX_MESSAGE_BYTES))
    # The streams have copies. What a plugin or its child prints is no message, and it gets none to read.
    os.dup2(2, 1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    agent = EditorAgent(order)
    serving = asyncio.create_task(acp.run_agent(cast(acp.Agent, agent), lines))
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, serving.cancel)
    try:
        with suppress(asyncio.CancelledError, ConnectionError):
            await serving
    finally:
        await agent.close()


def _is_a_stream(descriptor: int) -> bool:
    mode = os.fstat(descriptor).st_mode
    return stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)


@dataclass(frozen=True)
class _Lines:
    """The package's own transport leaves some bad messages unanswered, and dies of deeply nested ones."""

    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter

    async def send(self, message: dict[str, Any]) -> None:
        self.writer.write(f"{json.dumps(message)}\n".encode())
        await self.writer.drain()

    async def receive(self) -> dict[str, Any] | None:
        while True:
            try:
                if not (line := await self.reader.readline()):
                    return None
                if line.isspace():
                    continue
                if _is_well_formed(message := json.loads(line)):
                    return dict(message)
                error = acp.RequestError.invalid_request()
            except (ValueError, RecursionError) as fault:
                message, error = None, acp.RequestError.parse_error({"details": str(fault)[:200]})
            id = message.get("id") if isinstance(message, dict) else None
            await self.send({"jsonrpc": "2.0", "id": id, "error": error.to_error_obj()})

    async def close(self) -> None:
        self.writer.close()


def _is_well_formed(message: object) -> bool:
    match message:
        case {"method": str()} | {"id": _, "result": _} | {"id": _, "error": dict()}:
            return True
    return False
