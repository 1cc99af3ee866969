"""Findings and decisions as their files state them: YAML front matter, then prose."""

import datetime
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, JsonValue

from benchledger.core.errors import InputError, Problem
from benchledger.core.record import Record
from benchledger.core.result import Verdict
from benchledger.spec.experiment import Arm
from benchledger.spec.fields import (
    Json,
    RelativePath,
    Text,
    Texts,
    as_list,
    as_text,
    empty_if_none,
    name_problem,
)
from benchledger.spec.yaml_file import Location, ParseYaml, YamlFile, validate

_FRONT_MATTER = re.compile(r"\A(\s*^---[ \t]*\n)(.*?)^(?:---|\.\.\.)[ \t]*(?:\n|\Z)", re.M | re.S)


@dataclass(frozen=True)
class Parts:
    header: YamlFile
    body: str
    """With LF line ends."""
    body_line: int


def split_front_matter(text: str, path: str, parse: ParseYaml) -> Parts:
    text = re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))
    match = _FRONT_MATTER.match(text)
    if match is None:
        raise InputError(
            Problem("has no front matter", path, 1),
            "Begin the file with a line `---`, then its title and status, then another `---`.",
            code="no-front-matter",
        )
    header = parse(match[2], path, 1 + match[1].count("\n"))
    return Parts(header, text[match.end() :], 1 + match[0].count("\n"))


def folded(word: Any) -> Any:
    """`Current` is `current`."""
    return word.strip().lower() if isinstance(word, str) else word


def _stated(text: str) -> str:
    if not text.strip():
        raise ValueError("must not be empty")
    return text.strip()


def _day(value: Any) -> date:
    try:
        return date.fromisoformat(as_text(value))
    except (TypeError, ValueError):
        raise ValueError("should be a date such as 2026-12-25") from None


Sentence = Annotated[Text, AfterValidator(_stated)]
Day = Annotated[date, BeforeValidator(_day)]


FINDINGS = "ledger/findings"

FindingStatus = Literal["draft", "current", "exploratory", "historical", "superseded", "withdrawn"]


@dataclass(frozen=True)
class Citation:
    round: str
    result: str
    says: Verdict | None = None
    line: int | None = None


class Quote(Record):
    """Somebody else's figure, kept as it was written."""

    value: Sentence
    source: Sentence


@dataclass(frozen=True)
class Finding:
    slug: str
    path: str
    """From the project's root."""
    title: str
    status: FindingStatus
    """As the file states it. `Library.status_of` gives the one that counts."""
    date: datetime.date | None = None
    evidence: dict[str, Citation] = field(default_factory=dict)
    waive: dict[str, str] = field(default_factory=dict)
    """Reasons, by rule."""
    quoted: dict[str, Quote] = field(default_factory=dict)
    supersedes: tuple[str, ...] = ()
    corrects: tuple[str, ...] = ()
    asymmetry: str | None = None
    """How the things that a result pools differ."""
    summary: str | None = None
    """Its one sentence, which may hold look-ups."""
    topic: str | None = None
    featured: bool = False
    body: str = ""
    body_line: int = 1
    lines: dict[Location, int] = field(default_factory=dict)
    """The line of each key of the front matter."""

    def summary_as_body(self) -> "Finding | None":
        """So that the summary is looked up and checked just as the prose is."""
        if self.summary is None:
            return None
        return replace(self, body=self.summary, body_line=self.lines.get(("summary",), 1))


def _with_reason(reason: Any) -> Any:
    if reason is None or isinstance(reason, bool) or not str(reason).strip():
        raise ValueError("a waiver needs a reason, which is published beside the number")
    return reason


class _Citation(Record):
    round: Text
    result: Text
    says: Annotated[Verdict | None, BeforeValidator(folded)] = None


class _FindingHeader(Record):
    title: Sentence
    status: Annotated[FindingStatus, BeforeValidator(folded)]
    date: Day | None = None
    evidence: Annotated[dict[str, _Citation], BeforeValidator(empty_if_none)] = {}
    waive: Annotated[
        dict[str, Annotated[Sentence, BeforeValidator(_with_reason)]],
        BeforeValidator(empty_if_none),
    ] = {}
    quoted: Annotated[dict[str, Quote], BeforeValidator(empty_if_none)] = {}
    supersedes: Texts = ()
    corrects: Texts = ()
    asymmetry: Sentence | None = None
    summary: Sentence | None = None
    topic: Sentence | None = None
    featured: bool = False


def parse_finding(text: str, slug: str, path: str, parse: ParseYaml) -> Finding:
    parts = split_front_matter(text, path, parse)
    header, lines = validate(_FindingHeader, parts.header), parts.header.lines
    if problems := list(_flaws(header, parts.header)):
        raise InputError(problems, code="invalid-document")
    evidence = {
        name: Citation(cited.round, cited.result, cited.says, lines.get(("evidence", name)))
        for name, cited in header.evidence.items()
    }
    keys: dict[str, Any] = dict(header) | {"evidence": evidence}
    return Finding(slug, path, **keys, body=parts.body, body_line=parts.body_line, lines=lines)


def _flaws(header: _FindingHeader, file: YamlFile) -> Iterator[Problem]:
    if header.status == "current" and not header.evidence:
        yield file.problem(("evidence",), "a current finding must cite at least one result")
    for key, names in (("evidence", header.evidence), ("quoted", header.quoted)):
        for name in names:
            if name_problem(name):
                yield file.problem((key, name), "a name takes letters, digits, '-', '_' and '.'")
    for name in header.quoted:
        if name in header.evidence:
            yield file.problem(("quoted", name), "is also the name of a measured result")


DECISIONS = "ledger/decisions"

DecisionStatus = Literal["draft", "proposed", "accepted", "rejected", "superseded"]


@dataclass(frozen=True)
class Lock:
    """A setting that must keep its value while the decision stands."""

    file: str
    key: str
    value: JsonValue
    line: int | None = None


class DeclinedOption(Record):
    """An alternative that was rejected or deferred."""

    option: Sentence
    reason: Sentence | None = None


@dataclass(frozen=True)
class Decision:
    slug: str
    path: str
    """From the project's root."""
    title: str
    date: datetime.date
    status: DecisionStatus
    """As the file states it. `Library.status_of` gives the one that counts."""
    findings: tuple[str, ...] = ()
    chosen: str | None = None
    """The arm that it chose."""
    locks: tuple[Lock, ...] = ()
    supersedes: tuple[str, ...] = ()
    rejected: tuple[DeclinedOption, ...] = ()
    deferred: tuple[DeclinedOption, ...] = ()
    body: str = ""
    body_line: int = 1
    lines: dict[Location, int] = field(default_factory=dict)
    """The line of each key of the front matter."""

    @property
    def is_taken(self) -> bool:
        return self.status not in ("draft", "proposed")

    def chosen_among(self, arms: Mapping[str, Arm]) -> str | None:
        """The arm that `chosen` names, else the only one that fits the locks or is not declined."""
        declined = {each.option for each in (*self.rejected, *self.deferred)}
        left = [name for name, arm in arms.items() if declined.isdisjoint((name, arm.label))]
        if self.chosen:
            return next((n for n, arm in arms.items() if self.chosen in (n, arm.label)), None)
        for lock in self.locks:
            key = lock.key.rpartition(".")[2]
            fitting = [n for n in left if lock.value in (n, arms[n].params.get(key, n))]
            left = fitting or left
        return left[0] if len(left) == 1 else None


def _options(value: Any) -> Any:
    """Also takes bare names, and a mapping of names to reasons."""
    if isinstance(value, dict) and "option" not in value:
        return [{"option": option, "reason": reason} for option, reason in value.items()]
    return [entry if isinstance(entry, dict) else {"option": entry} for entry in as_list(value)]


class _Lock(Record):
    file: RelativePath
    key: Text
    value: Json


class _DecisionHeader(Record):
    title: Sentence
    date: Day
    status: Annotated[DecisionStatus, BeforeValidator(folded)]
    findings: Texts = ()
    chosen: Text | None = None
    locks: Annotated[tuple[_Lock, ...], BeforeValidator(as_list)] = ()
    supersedes: Texts = ()
    rejected: Annotated[tuple[DeclinedOption, ...], BeforeValidator(_options)] = ()
    deferred: Annotated[tuple[DeclinedOption, ...], BeforeValidator(_options)] = ()


def parse_decision(text: str, slug: str, path: str, parse: ParseYaml) -> Decision:
    parts = split_front_matter(text, path, parse)
    header, lines = validate(_DecisionHeader, parts.header), parts.header.lines
    locks = tuple(
        Lock(lock.file, lock.key, lock.value, lines.get(("locks", i), lines.get(("locks",))))
        for i, lock in enumerate(header.locks)
    )
    keys: dict[str, Any] = dict(header) | {"locks": locks}
    return Decision(slug, path, **keys, body=parts.body, body_line=parts.body_line, lines=lines)
