"""Stand-ins for Hugging Face and for the part of Ollama that stores models, at the HTTP boundary."""

import asyncio
import hashlib
import json
import threading
from contextlib import aclosing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx

from ruchat.models.connection import Connection
from ruchat.models.install.importer import Importer
from ruchat.models.install.store import ModelStore

INFO = "/api/models/org/Tiny"
FILES = "/org/Tiny/resolve/main/"
OLLAMA = "http://127.0.0.1:2"


def run_import(host, cache, source, name=None, quantize=None):
    async def run():
        async with aclosing(Connection(host)) as connection:
            importer = Importer(ModelStore(connection, lambda update: None), cache, lambda update: None)
            return await importer.run(str(source), name, quantize)

    return asyncio.run(run())


def ndjson(*lines):
    return httpx.Response(200, text="".join(json.dumps(line) + "\n" for line in lines))


class FakeHub(ThreadingHTTPServer):
    """On loopback, with the one repository org/Tiny. Like some mirrors, it lists no folder."""

    def __init__(self, files):
        super().__init__(("127.0.0.1", 0), _HubHandler)
        self.files = files
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.calls = []  # (method, path, headers)
        self.answers = {}  # path to a list of (status, body, headers), which come before the usual answer
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()

    @property
    def downloads(self):
        """The name and the range of each."""
        gets = [(path, headers) for method, path, headers in self.calls if method == "GET"]
        return [(path.removeprefix(FILES), headers["Range"]) for path, headers in gets if FILES in path]

    def answer(self, method, path, headers):
        self.calls.append((method, path, headers))
        if method == "GET" and self.answers.get(path):
            return self.answers[path].pop(0)
        if path == INFO:
            siblings = [{"rfilename": name} for name in self.files]
            return 200, json.dumps({"id": "org/Tiny", "siblings": siblings}).encode(), {}
        if (data := self.files.get(path.removeprefix(FILES))) is None:
            return 404, b"", {}
        digest = hashlib.sha1(b"blob %d\0" % len(data) + data) if "json" in path else hashlib.sha256(data)
        start = int(headers.get("Range", "bytes=0-")[6:-1])
        part = {"Content-Range": f"bytes {start}-{len(data) - 1}/{len(data)}"} if start else {}
        return 206 if start else 200, data[start:], {"ETag": f'"{digest.hexdigest()}"'} | part


class _HubHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        status, body, headers = self.server.answer(self.command, self.path, self.headers)
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")

    do_HEAD = do_GET

    def log_message(self, *arguments):
        pass


class FakeOllama:
    """Whatever it converts becomes the file at `converted`, with the pre-tokenizer unrecognised."""

    def __init__(self, router, converted):
        self.converted = converted
        self.blobs, self.models, self.created = {}, {}, []
        router.head(url__startswith=f"{OLLAMA}/api/blobs/").respond(404)
        router.post(url__regex=f"{OLLAMA}/api/blobs/(?P<digest>.+)").mock(side_effect=self._store)
        router.get(f"{OLLAMA}/api/tags").mock(side_effect=self._tags)
        router.post(f"{OLLAMA}/api/show").mock(side_effect=self._show)
        router.get(f"{OLLAMA}/api/ps").respond(json={"models": []})
        router.delete(f"{OLLAMA}/api/delete").mock(side_effect=self._delete)
        self.create = router.post(f"{OLLAMA}/api/create").mock(side_effect=self._create)
        self.pull = router.post(f"{OLLAMA}/api/pull").mock(side_effect=self._pull)

    def _store(self, request, digest):
        assert digest == f"sha256:{hashlib.sha256(request.content).hexdigest()}"
        self.blobs[digest] = request.content
        return httpx.Response(201)

    def _tags(self, request):
        details = {"parameter_size": "1.7B", "family": "llama"}
        models = [
            {"name": name, "model": name, "digest": digest, "size": 1_800_000_000, "details": details}
            for name, digest in self.models.items()
        ]
        return httpx.Response(200, json={"models": models})

    def _show(self, request):
        info = {
            "general.architecture": "llama",
            "general.parameter_count": 1_700_000_000,
            "tokenizer.ggml.model": "gpt2",
            "tokenizer.ggml.pre": "default",
        }
        shown = {"modelfile": f"FROM {self.converted}\n", "model_info": info, "capabilities": ["completion"]}
        return httpx.Response(200, json=shown)

    def _delete(self, request):
        return httpx.Response(200 if self.models.pop(json.loads(request.content)["model"], None) else 404)

    def _create(self, request):
        self.created.append(json.loads(request.content))
        self.models[self.created[-1]["model"]] = hashlib.sha256(request.content).hexdigest()
        return ndjson({"status": "converting model"}, {"status": "success"})

    def _pull(self, request):
        self.models[json.loads(request.content)["model"]] = "pulled"
        layer = [{"status": "pulling ab12", "total": 80_000_000, "completed": n * 10**6} for n in range(81)]
        return ndjson({"status": "pulling manifest"}, *layer, {"status": "success"})
