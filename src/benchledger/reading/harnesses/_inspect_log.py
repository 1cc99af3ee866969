"""Loads an Inspect AI log, `.eval` or `.json`, and keeps of each sample what a trial needs."""

import io
import re
import struct
import zipfile
import zlib
from collections.abc import Iterator
from json import JSONDecoder
from typing import Any, NamedTuple

from pydantic import Field, FiniteFloat

from benchledger.reading.harnesses import _names
from benchledger.reading.harnesses._rows import Row
from benchledger.reading.harnesses._shapes import Count, Moment, Shape, at
from benchledger.trials import limits
from benchledger.trials.facts import Usage
from benchledger.trials.readers import Source, parse_json

ZIP = b"PK\x03\x04"
HEADER, START = "header.json", "_journal/start.json"
_ZSTANDARD = 93
# A large sample is a folder, of which sample.json holds all but the transcript.
_SAMPLE = re.compile(r"samples/.*_epoch_\d+(?:/sample)?\.json", re.S)

ScoreKey = tuple[str, str | None]
"""A scorer, and the key within its value if that is a map."""


class _ModelUsage(Shape):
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


class _Event(Shape):
    event: str | None = None
    role: Any = None
    cache: Any = None
    retries: Count | None = None


class _Sample(Shape):
    id: str
    epoch: Count = Field(ge=1)
    scores: dict[str, dict[str, Any]] | None = None
    error: dict[str, Any] | None = None
    invalidation: Any = None
    model: str | None = at("output", "model")
    model_usage: dict[str, _ModelUsage] | None = None
    total_time: float | None = None
    input: str | list[dict[str, Any]] = ""
    target: Any = None
    choices: Any = None
    answers: list[dict[str, Any]] | None = at("output", "choices")
    limit: Any = at("limit", "type")
    events: list[_Event] | None = None
    attachments: dict[str, Any] | None = None

    def question(self) -> Any:
        """Return the sample's input without its message ids, which change in every run."""

        def resolved(part: Any) -> Any:
            content = part.get(str(part.get("type"))) if isinstance(part, dict) else part
            if not isinstance(content, str):
                return content
            return (self.attachments or {}).get(content.removeprefix("attachment://"), content)

        if isinstance(self.input, str):
            return resolved(self.input)
        messages = ((each.get("role"), each.get("content")) for each in self.input)
        return [[role, [*map(resolved, c if isinstance(c, list) else [c])]] for role, c in messages]


class Trial(NamedTuple):
    """A sample without its transcript."""

    row: Row
    """Its row, which has no scores, tokens or costs yet."""
    scores: dict[ScoreKey, Any]
    usage: dict[str, Usage]
    """What each model used."""


def _trial(raw: Any, origin: str) -> Trial:
    sample = _Sample.parse(raw, origin)
    scores: dict[ScoreKey, Any] = {}
    for scorer, score in ({} if sample.invalidation else sample.scores or {}).items():
        parts = value if isinstance(value := score.get("value"), dict) else {None: value}
        scores |= {(scorer, key): part for key, part in parts.items()}
    error = "invalidated" if sample.invalidation else None
    if sample.error:  # Only the exception's type is kept, since its message can quote data.
        named = re.match(r"[A-Za-z_][\w.]*(?=\()", str(sample.error.get("message")))
        error = named[0] if named else "error"
    calls = [e for e in sample.events or () if e.event == "model" and e.role != "grader"]
    ending = sample.answers[0].get("stop_reason") if sample.answers else None
    content = [sample.id, sample.question(), sample.target, *filter(None, [sample.choices])]
    row = Row(
        sample.id,
        # A crash has no duration, or crashing would look fast.
        {"duration": None if error and not scores else sample.total_time},
        error,
        repeat=sample.epoch - 1,
        cached=all(call.cache == "read" for call in calls) if calls else None,
        finish_reason="token_limit" if sample.limit in ("token", "context") else ending,
        retries=sum(call.retries or 0 for call in calls) or None,
        item_hash=f"sample:{_names.digest(content)}",
        model=_names.public_model(sample.model) if sample.answers else None,
    )
    usage = {model: each.as_usage() for model, each in (sample.model_usage or {}).items()}
    return Trial(row, scores, usage)


class _Score(Shape):
    name: str
    scorer: str | None = None
    reducer: str | None = None
    accuracy: float | None = at("metrics", "accuracy", "value")
    mean: float | None = at("metrics", "mean", "value")
    params: dict[str, Any] | None = None


class _Scorer(Shape):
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
    scorers: list[_Scorer] | None = at("eval", "scorers")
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
    usage: dict[str, _ModelUsage] | None = at("stats", "model_usage")
    total_samples: Count | None = at("results", "total_samples")
    scores: list[_Score] | None = at("results", "scores")
    main_scorer: str | None = at("results", "headline", "scorer")
    main_score: str | None = at("results", "headline", "score")

    @property
    def planned(self) -> int | None:
        if self.total_samples is not None or self.sample_ids is None:
            return self.total_samples
        return len(self.sample_ids) * (self.epochs or 1)

    @property
    def scorer_options(self) -> list[tuple[str, dict[str, Any]]]:
        """Each scorer with its options. Older logs have them only among the results."""
        declared = [(scorer.name, scorer.options or {}) for scorer in self.scorers or ()]
        return declared or [(s.scorer or s.name, s.params or {}) for s in self.scores or ()]


class Log:
    def __init__(self, source: Source) -> None:
        self.path, self.origin = source.path, source.origin
        documents = _unpack(source) if source.data.startswith(ZIP) else _parts(source)
        self.header = Header.parse(next(documents), source.origin)
        self.trials = [_trial(sample, source.origin) for sample in documents]
        self.trials.sort(key=lambda t: (t.row.repeat, len(t.row.item), t.row.item))


def _parts(source: Source) -> Iterator[Any]:
    """Yield a JSON log's header, and then its samples."""
    yield source.json
    yield from source.json.get("samples") or ()


def _unpack(source: Source) -> Iterator[Any]:
    """Yield an archive's header, and then its samples."""
    from zstandard import ZstdError

    damage = (zipfile.BadZipFile, zlib.error, ZstdError, struct.error, EOFError, OSError)
    try:
        archive = zipfile.ZipFile(io.BytesIO(source.data))
        limits.check_archive(archive, source.origin)
        # A sample that was run again is appended under the same name, and the last one counts.
        names = dict.fromkeys(archive.namelist())
        for name in [HEADER if HEADER in names else START, *filter(_SAMPLE.fullmatch, names)]:
            text = _member(archive, archive.getinfo(name), source.data).decode()
            yield parse_json(text, JSONDecoder(), f"{source.origin}, member {name}")
    except (*damage, KeyError, ValueError, RuntimeError, OverflowError) as error:
        cause = f"is a damaged or unfinished Inspect log ({error})"
        remedy = "Copy it again, or rebuild it with `inspect log recover`."
        raise source.error("invalid-archive", cause, remedy) from error


def _member(archive: zipfile.ZipFile, info: zipfile.ZipInfo, data: bytes) -> bytes:
    """Unpack a member. `zipfile` reads Zstandard only from Python 3.14."""
    from zstandard import ZstdDecompressor

    if info.compress_type != _ZSTANDARD:
        return archive.read(info)
    start = info.header_offset + 30 + sum(struct.unpack_from("<HH", data, info.header_offset + 26))
    packed = data[start : start + info.compress_size]
    content = ZstdDecompressor().stream_reader(packed, read_across_frames=True).read(info.file_size)
    if zlib.crc32(content) != info.CRC:
        raise zipfile.BadZipFile(f"bad checksum for {info.filename}")
    return content
