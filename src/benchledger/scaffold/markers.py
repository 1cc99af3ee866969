"""Writes the files that order the pipeline's stages.

Their content never changes, so neither does `dvc.lock`, and branches merge. A `dvc.yaml` from
before release 0.3 has a stage `run@EXPERIMENT` for each experiment, in place of one stage `run`.
"""

import shutil
from collections.abc import Iterable
from pathlib import Path

from benchledger.core.errors import InputError, Problem
from benchledger.core.files import write_atomically
from benchledger.spec.config import CONFIG_NAME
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
        # Markers from an earlier `dvc repro`, perhaps on another branch, must not count.
        (markers / _MARKERS["run"]).unlink(missing_ok=True)
        shutil.rmtree(markers / "run", ignore_errors=True)
        (markers / "run").mkdir(parents=True, exist_ok=True)
    write_atomically(marker, "done\n", durable=False)


def require_run_stages(root: Path, experiments: Iterable[str]) -> None:
    """Check that every experiment had a stage. DVC silently skips a name such as `2024`."""
    markers = root / _FOLDER
    if (markers / _MARKERS["run"]).exists():
        return
    if missed := [name for name in experiments if not (markers / "run" / name).exists()]:
        cause = f"DVC ran no stage for the experiment {missed[0]}"
        remedy = f'Write the name in quotes, as "{missed[0]}", and run `dvc repro` again.'
        raise InputError(Problem(cause, CONFIG_NAME), remedy, code="stage-skipped", names=missed)
