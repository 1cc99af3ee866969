"""Writes the files that order the pipeline's stages.

Their content never changes, so neither does `dvc.lock`, and branches merge. A `dvc.yaml` from
before release 0.3 has a stage `run@EXPERIMENT` for each experiment, in place of one stage `run`.
"""

import shutil
from pathlib import Path

from benchledger.core.errors import InputError
from benchledger.core.files import write_atomically
from benchledger.spec.fields import name_problem

_FOLDER = "build/stages"
_MARKERS = {"pin": "pin", "run": "runs", "validate": "validate", "gate": "gate"}


def mark_done(root: Path, stage: str) -> None:
    markers = root / _FOLDER
    kind, _, experiment = stage.partition("@")
    if stage in _MARKERS:
        marker = markers / _MARKERS[stage]
    elif kind == "run" and not name_problem(experiment):
        marker = markers / "run" / experiment
    else:
        known = f"Known: {', '.join(_MARKERS)}."
        raise InputError(f"{stage!r} is not a stage.", known, code="no-such-stage")
    if stage == "pin":
        # Markers from an earlier `dvc repro`, perhaps on another branch, would change `dvc.lock`.
        shutil.rmtree(markers / "run", ignore_errors=True)
        (markers / "run").mkdir(parents=True, exist_ok=True)
    write_atomically(marker, "done\n", durable=False)
