"""Stand-ins for Hugging Face and for the part of Ollama that stores models, at the HTTP boundary."""

import asyncio
import hashlib
import json

import httpx

from ruchat.models.install.importer import Importer
from ruchat.models.install.server import Server
from ruchat.models.ollama.connection import Connection

HUB = "http://127.0.0.1:1"
OLLAMA = "http://127.0.0.1:2"


def run_import(host, cache, source, name=None, quantize=None):
    async def run():
        async with Connection(host) as connection:
            importer = Importer(Server(connection, lambda update: None), cache, lambda update: None)
            return await importer.run(str(source), name, quantize)

    return asyncio.run(run())


def ndjson(*lines):
    return httpx.Response(200, text="".join(json.dumps(line) + "\n" for line in lines))


class FakeHub:
    def __init__(self, router, repository, files):
        self.files = files
        self.listing = router.get(f"{HUB}/api/models/{repository}/tree/main").mock(side_effect=self._list)
        self.downloads = router.get(url__regex=f"{HUB}/{repository}/resolve/main/(?P<name>.+)")
        self.downloads.mock(side_effect=self.serve)

    def _list(self, request):
        def entry(name, data):
            git_id = hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest()
            large = {"lfs": {"oid": hashlib.sha256(data).hexdigest()}} if "json" not in name else {}
            return {"type": "file", "path": name, "size": len(data), "oid": git_id} | large

        return httpx.Response(200, json=[entry(*file) for file in self.files.items()])

    def serve(self, request, name):
        start = int(request.headers.get("Range", "bytes=0-")[6:-1])
        return httpx.Response(206 if start else 200, content=self.files[name][start:])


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
