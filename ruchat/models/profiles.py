"""How a model is asked: its tier, refined by what `ruchat model calibrate` found and by the settings."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from platformdirs import user_data_path

from ruchat.config.files import given, load_file, merge, read_table
from ruchat.config.settings import Settings
from ruchat.core.chat import ModelFacts
from ruchat.core.errors import UsageError
from ruchat.core.spec import Profile, Technique, cramped_window
from ruchat.models.recovery import SMALLEST_WINDOW

TIERS = Path(__file__).parent / "tiers.toml"
ASSUMED_PARAMETERS = 7 * 10**9
LOOP_BUDGETS = {"window", "prompt_tokens", "reply_tokens", "turns"}


def _path(digest: str) -> Path:
    return user_data_path("ruchat") / "calibrations" / f"{''.join(filter(str.isalnum, digest))}.json"


def load_calibration(digest: str) -> dict[str, Any]:
    path = _path(digest)
    return given(load_file(path, Technique)) if digest and path.is_file() else {}


def save_calibration(digest: str, findings: Mapping[str, Any]) -> Path:
    path = _path(digest)
    partial = path.with_suffix(".partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial.write_text(json.dumps(findings, indent=2) + "\n")
        return partial.replace(path)
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}.", "Make its folder writable.") from error


def profile_of(
    facts: ModelFacts,
    *refinements: Mapping[str, Any],
    calibration: Mapping[str, Any] | None = None,
    tier: str | None = None,
) -> Profile:
    """The tier and the calibration, held to what the server can do, then refined by settings."""
    billions, tiers = (facts.parameters or ASSUMED_PARAMETERS) / 10**9, read_table(TIERS)
    bounds = {name: table.pop("below_billions") for name, table in tiers.items()}
    tier = tier or next(name for name, bound in bounds.items() if billions < bound)
    wanted, found = Technique.model_validate(tiers[tier]), calibration or {}
    refined = Technique.model_validate(merge(wanted.model_dump(), found, *refinements))
    if tier == "small" and "explore" in refined.ladder and refined.tool_calls:
        # The budgets of a narrow question would starve a dialogue.
        budgets = Technique.model_validate(tiers["medium"]).model_dump(include=LOOP_BUDGETS)
        wanted = wanted.model_copy(update=budgets)
    chosen = merge(wanted.model_dump(), {"prefill": facts.continues_prefill}, found)
    possible = {
        "window": min(chosen["window"], facts.affordable_window),
        "think": chosen["think"] and "thinking" in facts.capabilities,
    }
    chosen = merge(chosen, possible, *refinements)
    chosen["native_tools"] = chosen["native_tools"] and "tools" in facts.capabilities
    chosen["window"] = min(filter(None, [chosen["window"], facts.trained_window, facts.fixed_window]))
    chosen["reply_tokens"] = min(chosen["reply_tokens"], max(chosen["window"] // 3, 1))
    return Profile(
        model=facts.name,
        digest=facts.digest,
        hosts=len(facts.hosts) or 1,
        tier=tier,
        memory_hint=facts.memory_hint,
        window_hint=facts.window_hint,
        technique=Technique.model_validate(chosen),
    )


def chosen_profile(facts: ModelFacts, settings: Settings, num_ctx: int = 0) -> Profile:
    refinements = (given(settings.technique), {"window": num_ctx} if num_ctx else {})
    return profile_of(facts, *refinements, calibration=load_calibration(facts.digest), tier=settings.tier)


def doubts(facts: ModelFacts, profile: Profile, settings: Settings, num_ctx: int) -> list[tuple[str, str]]:
    """What a server that chooses its own window left open or fell short of, each with its remedy."""
    found, window = [], profile.technique.window
    if facts.window_hint and not (facts.parameters or settings.tier):
        assumed = f"The size of {facts.name} is unknown, so it gets the {profile.tier} profile."
        found.append((assumed, "Set tier to small, medium or large, or RUCHAT_TIER, to choose."))
    if cramped_window(profile, window) or not facts.window_hint:
        return found
    wanted = num_ctx or given(settings.technique).get("window", 0)
    if window == facts.fixed_window < (wanted or SMALLEST_WINDOW):
        found.append((f"{facts.name} gets a window of only {window:,} tokens.", facts.window_hint))
    elif window > SMALLEST_WINDOW and not (facts.fixed_window or wanted):
        assumed = f"The window of {facts.name} is unknown, so it gets {window:,} tokens."
        found.append((assumed, facts.window_hint))
    return found


def scripted_profile(settings: Settings, recorded: Mapping[str, Any]) -> Profile:
    """One reply is one attempt, in any form, and every verdict counts."""
    technique = Technique.model_validate(
        merge({"think": False, "native_tools": False, "turns": 60}, recorded, given(settings.technique))
    )
    return Profile(model="scripted", tier="scripted", technique=technique)
