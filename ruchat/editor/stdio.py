"""The protocol on standard input and output, which nothing else may then use."""

import asyncio
import os
import signal
import stat
from typing import cast

import acp

from ruchat.core.errors import UsageError
from ruchat.editor.agent import EditorAgent
from ruchat.runs.order import Order


async def serve(order: Order) -> None:
    """Until the editor closes the connection. Each of its sessions has the order's options."""
    if not all(map(_is_a_stream, (0, 1))):
        raise UsageError(
            "`ruchat acp` needs pipes for its standard input and output.",
            "An editor starts it. In a terminal, use `ruchat chat`.",
        )
    reader, writer = await acp.stdio_streams()
    # The streams have copies. What a plugin or its child prints is no message, and it gets none to read.
    os.dup2(2, 1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    agent = EditorAgent(order)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, reader.feed_eof)
    try:
        await acp.run_agent(
            cast(acp.Agent, agent), writer, reader
        )  # it answers the methods that are left out
    finally:
        await agent.close()


def _is_a_stream(descriptor: int) -> bool:
    mode = os.fstat(descriptor).st_mode
    return stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)
