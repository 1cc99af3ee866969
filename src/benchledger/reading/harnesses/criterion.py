"""Reads criterion.rs results: one baseline's folder, one benchmark's, or all of them.

Each sample is the time of a batch divided by its iterations, in nanoseconds.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

from pydantic import Field

from benchledger.core.errors import InputError, Problem
from benchledger.core.notices import Note
from benchledger.core.text import some_of
from benchledger.reading.harnesses._rows import empty_sheet
from benchledger.reading.harnesses._shapes import Shape, has_keys, load, malformed, parse
from benchledger.reading.harnesses._workloads import TIME_IN_NS, Workload, workload_sheets
from benchledger.trials.facts import HarnessFacts
from benchledger.trials.readers import Reader, Source
from benchledger.trials.sheet import Sheet

NAME = "criterion"
_SAMPLES = "sample.json"
_TABLES = (".csv", ".tsv", ".json", ".jsonl", ".parquet", ".xlsx")
_LATEST = "new"
_DEEPEST = 4  # group/function/value/baseline


class _Samples(Shape):
    iters: list[Annotated[float, Field(gt=0)]]
    times: list[float]


class _Identity(Shape):
    full_id: str | None = None
    group_id: str = "benchmark"


@dataclass(frozen=True)
class _Saved:
    """One benchmark's samples in one saved baseline."""

    baseline: str
    workload: Workload
    files: tuple[Path, ...]


def _sample_files(folder: Path) -> list[Path]:
    """Find the sample files. A folder is searched in depth only if it has one near its top."""
    patterns = ("*/" * depth + _SAMPLES for depth in range(_DEEPEST + 1))
    if not any(_is_sample_file(file) for pattern in patterns for file in folder.glob(pattern)):
        return []
    return sorted(filter(_is_sample_file, folder.rglob(_SAMPLES)))


def _is_sample_file(file: Path) -> bool:
    return any(file.with_name(name).is_file() for name in ("benchmark.json", "estimates.json"))


def _recognises(source: Source) -> bool:
    if not source.is_folder:
        return has_keys(source.json, "iters", "times")
    has_own_tables = any(path.suffix in _TABLES for path in source.path.glob("*.*"))
    if has_own_tables and not (source.path / _SAMPLES).exists():
        return False
    files = _sample_files(source.path)
    # A benchmark that is there twice means several such trees, each a run of its own.
    return len(files) == len({(_name(file), file.parent.name) for file in files}) > 0


def _name(file: Path) -> str:
    if not (beside := file.with_name("benchmark.json")).is_file():
        return file.absolute().parent.parent.name if file.name == _SAMPLES else "benchmark"
    identity = load(_Identity, beside)
    return identity.full_id or identity.group_id


def _saved(file: Path) -> _Saved:
    content = Source(file).json
    if isinstance(content, list):  # Before 0.3.4, a pair of lists.
        content = dict(zip(("iters", "times"), content, strict=False))
    samples = parse(_Samples, content, str(file))
    if len(samples.iters) != len(samples.times):
        cause = f"has {len(samples.times)} times for {len(samples.iters)} batches"
        raise malformed(cause, str(file))
    times = [time / iters for time, iters in zip(samples.times, samples.iters, strict=True)]
    files = (file, *filter(Path.is_file, [file.with_name("benchmark.json")]))
    return _Saved(file.parent.name, Workload(_name(file), "time", [times]), files)


def _read(source: Source, own_arms: bool) -> list[Sheet]:
    baselines: dict[str, list[_Saved]] = defaultdict(list)
    for saved in map(_saved, _sample_files(source.path) if source.is_folder else [source.path]):
        baselines[saved.baseline].append(saved)
    chosen = _as_arms(baselines) if own_arms else [_as_one_run(baselines, source)]
    others = some_of(name for name in baselines if name not in chosen)
    notes = (
        (Note(f"Read the baseline {some_of(chosen)}, not {others}.", "baseline-chosen"),)
        if others
        else ()
    )
    template = empty_sheet(source, HarnessFacts(name=NAME), metrics={"time": TIME_IN_NS})
    return [
        sheet
        for name in chosen
        for sheet in workload_sheets(
            replace(
                template,
                arm=name if len(chosen) > 1 else None,
                files=tuple(file for each in baselines[name] for file in each.files),
                notes=notes,
            ),
            [each.workload for each in baselines[name]],
            "Run `cargo bench` again.",
        )
    ]


def _as_arms(baselines: dict[str, list[_Saved]]) -> list[str]:
    """Choose the baselines to compare. Leave out `new` if it is only a copy of a saved one."""
    earlier = [name for name in baselines if name != _LATEST]
    copies = {(s.workload.name, str(s.workload.runs)) for n in earlier for s in baselines[n]}
    latest: Sequence[_Saved] = baselines.get(_LATEST, ())
    is_copy = all((each.workload.name, str(each.workload.runs)) in copies for each in latest)
    return earlier if is_copy else [*earlier, _LATEST]


def _as_one_run(baselines: dict[str, list[_Saved]], source: Source) -> str:
    if _LATEST not in baselines and len(baselines) > 1:
        cause = f"holds the baselines {some_of(baselines)}, and no latest run in {_LATEST!r}"
        remedy = "Give the folder alone to compare them, or give each baseline's own folder."
        raise InputError(Problem(cause, source.origin), remedy, code="several-runs")
    return _LATEST if _LATEST in baselines else next(iter(baselines))


READER = Reader(NAME, _recognises, _read)
