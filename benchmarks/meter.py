"""Counts the tokens of a program that keeps no count that can be compared."""

import asyncio
import json
import threading
from collections.abc import Mapping
from contextlib import aclosing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

import httpx

from ruchat.core.team import Usage
from ruchat.models.connection import Connection
from ruchat.models.tokens import estimate_tokens


class Meter(ThreadingHTTPServer):
    """Stands between a peer and Ollama, and counts tokens. As its proxy, it refuses all other traffic."""

    daemon_threads = False  # closing waits until every request is counted

    def __init__(self, host: str, options: Mapping[str, Any] = {}) -> None:
        super().__init__(("127.0.0.1", 0), Relay)
        self.host = host
        self.options = options  # the same as ruchat's
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.chats: list[dict[str, Any]] = []
        self.refused: list[str] = []
        self.failure: str | None = None
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *exception: object) -> None:
        self.closing.set()
        self.shutdown()
        self.server_close()

    def usage(self, seconds: float) -> Usage:
        return Usage(
            calls=len(self.chats),
            prompt_tokens=sum(chat["prompt_tokens"] for chat in self.chats),
            output_tokens=sum(chat["output_tokens"] for chat in self.chats),
            seconds=round(seconds, 1),
        )


class Relay(BaseHTTPRequestHandler):
    server: Meter

    def do_POST(self) -> None:
        if not self.path.startswith("/api/"):
            self.server.refused.append(self.path)
            self.send_error(403)
            return
        asyncio.run(self._relay_until_closing(self.rfile.read(int(self.headers.get("Content-Length", 0)))))

    do_GET = do_CONNECT = do_POST

    def log_message(self, format: str, *arguments: Any) -> None:
        pass

    async def _relay_until_closing(self, body: bytes) -> None:
        relaying = asyncio.create_task(self._relay(body))
        while not relaying.done() and not self.server.closing.is_set():
            await asyncio.wait([relaying], timeout=0.1)
        if relaying.done():
            relaying.result()

    async def _relay(self, body: bytes) -> None:
        chat = self._open_chat(body) if self.path == "/api/chat" else None
        body = json.dumps(chat["request"]).encode() if chat else body
        try:
            async with (
                aclosing(Connection(self.server.host)) as connection,
                connection.client.stream(self.command, self.path, content=body, timeout=None) as response,
            ):
                if chat and response.is_server_error:
                    self.server.failure = f"Ollama answered {response.status_code}."
                self.send_response(response.status_code)
                self.end_headers()
                async for line in response.aiter_lines():
                    if chat and line and response.is_success:
                        self._count(chat, json.loads(line))
                    self.wfile.write(f"{line}\n".encode())
        except httpx.HTTPError as error:
            self.server.failure = f"Ollama failed ({error!r})."
        except ConnectionError:  # the peer was ended at the cap
            return

    def _open_chat(self, body: bytes) -> dict[str, Any]:
        """Estimates stand until the reply's last line, which alone has the server's own counts."""
        request = {"think": False, **json.loads(body)}  # Ollama would have a model think unasked
        request["options"] = {**request.get("options", {}), **self.server.options}
        read = sum(estimate_tokens(message.get("content", "")) for message in request["messages"])
        chat = {"request": request, "reply": "", "prompt_tokens": read, "output_tokens": 0}
        self.server.chats.append(chat)
        return chat

    def _count(self, chat: dict[str, Any], line: dict[str, Any]) -> None:
        chat["reply"] += line.get("message", {}).get("content", "")
        chat["prompt_tokens"] = line.get("prompt_eval_count", chat["prompt_tokens"])
        chat["output_tokens"] = line.get("eval_count", chat["output_tokens"] + 1)
