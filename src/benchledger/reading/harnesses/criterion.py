"""Reads criterion.rs folders. Each sample is a batch's time per iteration, in nanoseconds."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from benchledger.core.text import grouped
from benchledger.reading.harnesses._rows import TIME_IN_NS, Run, Workload
from benchledger.reading.harnesses._shapes import Shape, has_keys
from benchledger.trials.readers import Source
from benchledger.trials.sheet import Sheet

NAME = "criterion"
_SAMPLES, _IDENTITY, _LATEST = "sample.json", "benchmark.json", "new"
_TABLES = (".csv", ".tsv", ".json", ".jsonl", ".parquet", ".xlsx")
_DEEPEST = 4  # group/function/value/baseline


class _Samples(Shape):
    iters: list[Annotated[float, Field(gt=0)]]
    times: list[float]


class _Identity(Shape):
    full_id: str | None = None
    group_id: str | None = None


def _sample_files(folder: Path) -> list[Path]:
    """Find the sample files. A folder is searched in depth only if it has one near its top."""
    patterns = ("*/" * depth + _SAMPLES for depth in range(_DEEPEST + 1))
    if not any(_is_sample_file(file) for pattern in patterns for file in folder.glob(pattern)):
        return []
    return sorted(filter(_is_sample_file, folder.rglob(_SAMPLES)))


def _is_sample_file(file: Path) -> bool:
    return any(file.with_name(name).is_file() for name in (_IDENTITY, "estimates.json"))


def recognises(source: Source) -> bool:
    if not source.is_folder:
        return has_keys(source.json, "iters", "times")
    has_own_tables = any(path.suffix in _TABLES for path in source.path.glob("*.*"))
    if has_own_tables and not (source.path / _SAMPLES).exists():
        return False
    files = _sample_files(source.path)
    # If a benchmark is there twice, the folder holds several runs, which are read one by one.
    return len(files) == len({(_name(file), file.parent.name) for file in files}) > 0


def _name(file: Path) -> str:
    identity = _Identity.load_optional(file.with_name(_IDENTITY))
    folder = file.absolute().parent.parent.name if file.name == _SAMPLES else "benchmark"
    return identity.full_id or identity.group_id or folder


def _workload(file: Path) -> Workload:
    if isinstance(content := Source(file).json, list):  # Before 0.3.4, it is a pair of lists.
        content = dict(zip(("iters", "times"), content, strict=False))
    samples = _Samples.parse(content, str(file))
    times = [time / iters for time, iters in zip(samples.times, samples.iters, strict=True)]
    return Workload(_name(file), "time", [times])


def read(source: Source, own_arms: bool) -> list[Sheet]:
    found = _sample_files(source.path) if source.is_folder else [source.path]
    files = grouped(found, lambda file: file.parent.name)
    baselines = {name: list(map(_workload, own)) for name, own in files.items()}
    chosen = [name for name in baselines if name != _LATEST]
    saved = [each for name in chosen for each in baselines[name]]
    if _LATEST in baselines and not own_arms:
        chosen = [_LATEST]
    elif any(each not in saved for each in baselines.get(_LATEST, ())):
        chosen.append(_LATEST)  # The latest run is not just a copy of a saved baseline.
    if len(chosen) > 1 and not own_arms:
        cause = f"holds the baselines {', '.join(chosen)}, and no latest run in {_LATEST!r}"
        remedy = "Give the folder alone to compare them, or give each baseline's own folder."
        raise source.error("several-runs", cause, remedy)
    others, sheets = ", ".join(name for name in baselines if name not in chosen), []
    for name in chosen:
        run = Run(source=source, name=NAME)
        if others:
            run.note("baseline-chosen", f"Read the baseline {', '.join(chosen)}, not {others}.")
        paths = (path for file in files[name] for path in (file, file.with_name(_IDENTITY)))
        own, arm = tuple(filter(Path.is_file, paths)), name if len(chosen) > 1 else None
        sheets += run.workload_sheets(baselines[name], {"time": TIME_IN_NS}, "", arm=arm, files=own)
    return sheets
