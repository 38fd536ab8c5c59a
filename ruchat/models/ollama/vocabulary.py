"""The model's own vocabulary, which the server supplies."""

from pathlib import Path

from pydantic import ValidationError

from ruchat.core.chat import ModelFacts
from ruchat.models.ollama.catalog import InstalledModels
from ruchat.models.ollama.wire import Shown
from ruchat.models.tokens import SPLITS, Vocabulary, cache_vocabulary, cached_vocabulary

_CONTROL, _USER_DEFINED = 3, 4


async def load_vocabulary(catalog: InstalledModels, model: ModelFacts, cache_dir: Path) -> Vocabulary:
    if (cached := cached_vocabulary(model.digest, cache_dir)) != Vocabulary():
        return cached
    try:
        vocabulary = _read(await catalog.show(model.name, verbose=True), model.family)
    except ValidationError:
        return Vocabulary()
    cache_vocabulary(model.digest, cache_dir, vocabulary)
    return vocabulary


def _read(shown: Shown, family: str) -> Vocabulary:
    info = {key.removeprefix("tokenizer.ggml."): value for key, value in shown.info.items()}
    split = info.get("pre") or "default"
    typed = zip(info.get("tokens") or (), info.get("token_type") or (), strict=False)
    special = {token: kind for token, kind in typed if token and kind in (_CONTROL, _USER_DEFINED)}
    return Vocabulary(
        split=family if split == "default" and family in SPLITS else split,
        merges=(info.get("merges") or ()) if info.get("model") == "gpt2" else (),
        control=tuple(token for token, kind in special.items() if kind == _CONTROL),
        whole=tuple(token for token, kind in special.items() if kind == _USER_DEFINED),
    )
