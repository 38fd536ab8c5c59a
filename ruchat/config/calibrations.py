"""What `ruchat model calibrate` found, stored by model digest."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from platformdirs import user_data_path

from ruchat.config.files import given, load_file
from ruchat.core.errors import UsageError
from ruchat.core.profile import Technique


def _path(digest: str) -> Path:
    return user_data_path("ruchat") / "calibrations" / f"{''.join(filter(str.isalnum, digest))}.json"


def load_calibration(digest: str) -> dict[str, Any]:
    path = _path(digest)
    return given(load_file(path, Technique)) if digest and path.is_file() else {}


def save_calibration(digest: str, findings: Mapping[str, Any]) -> Path:
    path = _path(digest)
    draft = path.with_suffix(".draft")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_text(json.dumps(findings, indent=2) + "\n")
        return draft.replace(path)
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}.", "Make its folder writable.") from error
