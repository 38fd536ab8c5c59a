"""When a model's window is too small for its profile."""

from ruchat.core.profile import Profile

WORKABLE_WINDOW = 16_384  # the least in which a model can work on whole files


def cramped_window(profile: Profile, window: int) -> tuple[str, str] | None:
    """The warning and its remedy, if one is due."""
    needs_room = profile.tier in ("medium", "large") or (profile.tier == "small" and profile.technique.loops)
    if not needs_room or window >= WORKABLE_WINDOW:
        return None
    return (
        f"{profile.model} gets a window of only {window:,} tokens, and needs {WORKABLE_WINDOW:,}.",
        "Raise options.num_ctx if the model was trained for more; to make room, free some memory, "
        "start Ollama with OLLAMA_FLASH_ATTENTION=1 and OLLAMA_KV_CACHE_TYPE=q8_0, or use a smaller model.",
    )
