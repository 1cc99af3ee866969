"""Loads an Inspect AI log, `.eval` or `.json`, and keeps of each sample what a trial needs."""

import io
import re
import struct
import zipfile
import zlib
from dataclasses import dataclass
from json import JSONDecoder
from pathlib import Path
from typing import Any

from pydantic import Field, FiniteFloat

from benchledger.core.errors import InputError, Problem
from benchledger.reading.harnesses._names import digest
from benchledger.reading.harnesses._shapes import Count, Moment, Shape, at, finite, parse
from benchledger.trials import limits
from benchledger.trials.facts import Usage
from benchledger.trials.readers import Source, parse_json

_ZIP = b"PK\x03\x04"
_ZSTANDARD = 93
_HEADER, _START = "header.json", "_journal/start.json"
# A large sample is a folder, of which sample.json holds all but the transcript.
_SAMPLE = re.compile(r"samples/.*_epoch_\d+(?:/sample)?\.json", re.S)
_LETTERS = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
_WORDS = {"yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}
_EXCEPTION_TYPE = re.compile(r"[A-Za-z_][\w.]*(?=\()")


class ModelUsage(Shape):
    input_tokens: Count = 0
    output_tokens: Count = 0
    total_tokens: Count = 0
    input_tokens_cache_read: Count | None = None
    input_tokens_cache_write: Count | None = None
    total_cost: FiniteFloat | None = None

    def as_usage(self) -> Usage:
        """Count cached tokens as input. Older logs already do, which their total shows."""
        cache = (self.input_tokens_cache_read or 0) + (self.input_tokens_cache_write or 0)
        is_counted = self.total_tokens == self.input_tokens + self.output_tokens
        return Usage(
            input_tokens=self.input_tokens + (0 if is_counted else cache),
            cached_tokens=self.input_tokens_cache_read,
            output_tokens=self.output_tokens,
            cost_usd=self.total_cost,
        )


class _Value(Shape):
    value: Any = None


class Sample(Shape):
    id: str
    epoch: Count = Field(ge=1)
    scores: dict[str, _Value] | None = None
    error: dict[str, Any] | None = None
    invalidation: Any = None
    model: str | None = at("output", "model")
    model_usage: dict[str, ModelUsage] | None = None
    total_time: float | None = None
    content_hash: str | None = None
    cached: bool | None = None
    retries: int | None = None
    finish_reason: str | None = None

    @property
    def values(self) -> dict[tuple[str, str | None], Any]:
        """The sample's scores, by scorer and by key within it. An invalidated sample has none."""
        values: dict[tuple[str, str | None], Any] = {}
        for scorer, score in ({} if self.invalidation else self.scores or {}).items():
            if isinstance(score.value, dict):
                values |= {(scorer, key): value for key, value in score.value.items()}
            else:
                values[scorer, None] = score.value
        return values

    @property
    def failure(self) -> str | None:
        """The type of the sample's exception. Its message is left out, as it can quote data."""
        if self.error:
            named = _EXCEPTION_TYPE.match(str(self.error.get("message")))
            return named[0] if named else "error"
        return "invalidated" if self.invalidation else None


class _Event(Shape):
    event: str | None = None
    role: Any = None
    cache: Any = None
    retries: Count | None = None


class _Transcript(Shape):
    input: str | list[dict[str, Any]] = ""
    target: Any = None
    choices: Any = None
    answers: list[Any] | None = at("output", "choices")
    limit: Any = at("limit", "type")
    events: list[_Event] | None = None
    attachments: dict[str, Any] | None = None


def condense(raw: Any, origin: str) -> Sample:
    sample, transcript = parse(Sample, raw, origin), parse(_Transcript, raw, origin)
    calls = [e for e in transcript.events or () if e.event == "model" and e.role != "grader"]
    sample.cached = all(call.cache == "read" for call in calls) if calls else None
    sample.retries = sum(call.retries or 0 for call in calls) or None
    last = next(iter(transcript.answers or ()), None)
    reason = last.get("stop_reason") if isinstance(last, dict) else None
    is_cut_off = transcript.limit in ("token", "context")
    sample.finish_reason = "token_limit" if is_cut_off else reason and str(reason)
    content = [sample.id, _question(transcript), transcript.target]
    if transcript.choices:
        content.append(transcript.choices)
    sample.content_hash = f"sample:{digest(content)}"
    if not transcript.answers:
        sample.model = None
    return sample


def _question(transcript: _Transcript) -> Any:
    """Return the sample's input without its message ids, which change in every run."""
    attachments = transcript.attachments or {}

    def resolved(content: Any) -> Any:
        if isinstance(content, str):
            return attachments.get(content.removeprefix("attachment://"), content)
        return content

    def parts(content: Any) -> list[Any]:
        return [
            resolved(part.get(str(part.get("type"))) if isinstance(part, dict) else part)
            for part in (content if isinstance(content, list) else [content])
        ]

    if isinstance(transcript.input, str):
        return resolved(transcript.input)
    return [[message.get("role"), parts(message.get("content"))] for message in transcript.input]


def to_number(value: Any) -> float | None:
    """Convert a score as Inspect does, but leave an unreadable value unmeasured and not 0."""
    if not isinstance(value, str):
        return value if isinstance(value, float) else finite(value)
    if value in _LETTERS:
        return _LETTERS[value]
    try:
        return finite(float(_WORDS.get(value.lower(), value)))
    except ValueError:
        return None


def is_grade(value: Any) -> bool:
    return isinstance(value, str) and value in _LETTERS


def is_unreadable(value: Any) -> bool:
    return value is not None and to_number(value) is None


class Score(Shape):
    name: str
    scorer: str | None = None
    reducer: str | None = None
    accuracy: float | None = at("metrics", "accuracy", "value")
    mean: float | None = at("metrics", "mean", "value")
    params: dict[str, Any] | None = None


class Scorer(Shape):
    name: str
    options: dict[str, Any] | None = None
    metrics: Any = None


class Header(Shape):
    status: str = "started"
    task: str = at("eval", "task", default=...)
    task_id: str | None = at("eval", "task_id")
    spec: dict[str, Any] = at("eval", default=...)
    plan: dict[str, Any] | None = None
    model: str = at("eval", "model", default=...)
    roles: dict[str, Any] | None = at("eval", "model_roles")
    config: dict[str, Any] | None = at("eval", "config")
    scorers: list[Scorer] | None = at("eval", "scorers")
    sample_ids: list[Any] | None = at("eval", "dataset", "sample_ids")
    epochs: Count | None = at("eval", "config", "epochs")
    reducers: list[str] | None = at("eval", "config", "epochs_reducer")
    time_limit: FiniteFloat | None = at("eval", "config", "time_limit")
    version: str | None = at("eval", "packages", "inspect_ai")
    commit: str | None = at("eval", "revision", "commit")
    dirty: bool | None = at("eval", "revision", "dirty")
    created: Moment = at("eval", "created")
    started: Moment = at("stats", "started_at")
    finished: Moment = at("stats", "completed_at")
    usage: dict[str, ModelUsage] | None = at("stats", "model_usage")
    total_samples: Count | None = at("results", "total_samples")
    scores: list[Score] | None = at("results", "scores")
    main_scorer: str | None = at("results", "headline", "scorer")
    main_score: str | None = at("results", "headline", "score")


class _Samples(Shape):
    samples: list[Any] | None = None


@dataclass(frozen=True)
class Log:
    path: Path
    origin: str
    header: Header
    samples: list[Sample]


def opens_as_eval(start: bytes) -> bool:
    """Recognise an archive, even an unfinished one, by the name of its first member."""
    return start.startswith(_ZIP) and start[30:].startswith((_START.encode(), _HEADER.encode()))


def is_eval(data: bytes) -> bool:
    if not data.startswith(_ZIP):
        return False
    return opens_as_eval(data[:64]) or (_START.encode() in data and b"samples/" in data)


def load_log(source: Source) -> Log:
    if source.data.startswith(_ZIP):
        header, samples = _unpack(source)
    else:
        header = parse(Header, source.json, source.origin)
        raw = parse(_Samples, source.json, source.origin).samples or ()
        samples = [condense(sample, source.origin) for sample in raw]
    samples.sort(key=lambda sample: (sample.epoch, len(sample.id), sample.id))
    return Log(source.path, source.origin, header, samples)


def _unpack(source: Source) -> tuple[Header, list[Sample]]:
    from zstandard import ZstdError

    damage = (zipfile.BadZipFile, zlib.error, ZstdError, struct.error, EOFError, OSError)
    unsupported = (KeyError, ValueError, RuntimeError, OverflowError)
    try:
        archive = zipfile.ZipFile(io.BytesIO(source.data))
        limits.check_archive(archive, source.origin)
        # A sample that was run again is appended under the same name, and the last one counts.
        names = dict.fromkeys(archive.namelist())
        raw_header = _member(archive, _HEADER if _HEADER in names else _START, source)
        samples = [
            condense(_member(archive, name, source), source.origin)
            for name in names
            if _SAMPLE.fullmatch(name)
        ]
    except (*damage, *unsupported) as error:
        cause = f"is a damaged or unfinished Inspect log ({error})"
        remedy = "Copy it again, or rebuild it with `inspect log recover`."
        raise InputError(Problem(cause, source.origin), remedy, code="invalid-archive") from error
    return parse(Header, raw_header, source.origin), samples


def _member(archive: zipfile.ZipFile, name: str, source: Source) -> Any:
    info = archive.getinfo(name)
    is_zstandard = info.compress_type == _ZSTANDARD
    content = _read_zstandard(info, source) if is_zstandard else archive.read(info)
    return parse_json(content.decode(), JSONDecoder(), f"{source.origin}, member {name}")


def _read_zstandard(info: zipfile.ZipInfo, source: Source) -> bytes:
    """Unpack a Zstandard member, which `zipfile` can do only from Python 3.14."""
    from zstandard import ZstdDecompressor

    lengths = struct.unpack_from("<HH", source.data, info.header_offset + 26)
    start = info.header_offset + 30 + sum(lengths)
    packed = source.data[start : start + info.compress_size]
    content = ZstdDecompressor().stream_reader(packed, read_across_frames=True).read(info.file_size)
    if zlib.crc32(content) != info.CRC:
        raise zipfile.BadZipFile(f"bad checksum for {info.filename}")
    return content
