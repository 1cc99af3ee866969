"""Parses the files of findings and decisions: YAML front matter, followed by prose."""

import datetime
import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator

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

FINDINGS = "ledger/findings"
DECISIONS = "ledger/decisions"

FindingStatus = Literal["draft", "current", "exploratory", "historical", "superseded", "withdrawn"]
DecisionStatus = Literal["draft", "proposed", "accepted", "rejected", "superseded"]

FRONT_MATTER = re.compile(
    r"\A(\ufeff?\s*---[ \t]*\r?\n)(.*?)^(?:---|\.\.\.)[ \t]*(?:\r?\n|\Z)", re.M | re.S
)
"""Matches a file's front matter. The second group is the YAML."""


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("must not be empty")
    return text.strip()


def _day(value: Any) -> datetime.date:
    try:
        return datetime.date.fromisoformat(as_text(value))
    except (TypeError, ValueError):
        raise ValueError("should be a date such as 2026-12-25") from None


def _waiver_reason(reason: Any) -> Any:
    if reason is None or isinstance(reason, bool) or not str(reason).strip():
        raise ValueError("a waiver needs a reason, which is published beside the number")
    return reason


def _options(value: Any) -> Any:
    """Accept bare names, or a mapping of names to reasons, as a list of declined options."""
    if isinstance(value, dict) and "option" not in value:
        return [{"option": option, "reason": reason} for option, reason in value.items()]
    return [entry if isinstance(entry, dict) else {"option": entry} for entry in as_list(value)]


_ANY_CASE = BeforeValidator(lambda word: word.strip().lower() if isinstance(word, str) else word)
_MAY_BE_EMPTY = BeforeValidator(empty_if_none)
Sentence = Annotated[Text, AfterValidator(_not_blank)]
WaiverReason = Annotated[Sentence, BeforeValidator(_waiver_reason)]
Day = Annotated[datetime.date, BeforeValidator(_day)]


class _Source(Record):
    """The file that a document was read from."""

    slug: str
    path: str
    """Relative to the project's root."""
    body: str
    """The prose, with LF line ends."""
    body_line: int
    lines: dict[Location, int]
    """The line number of each key of the front matter."""

    def line_of(self, *location: str | int) -> int:
        """Return the line of a key, or else of the nearest key that contains it."""
        return self.lines[location] if location in self.lines else self.line_of(*location[:-1])


class Citation(Record):
    round: Text
    result: Text
    says: Annotated[Verdict | None, _ANY_CASE] = None


class Quote(Record):
    """Somebody else's figure, kept as it was written."""

    value: Sentence
    source: Sentence


class _FindingKeys(Record):
    title: Sentence
    status: Annotated[FindingStatus, _ANY_CASE]
    """As the file states it. `Library.status_of` also allows for later findings."""
    date: Day | None = None
    evidence: Annotated[dict[str, Citation], _MAY_BE_EMPTY] = {}
    waive: Annotated[dict[str, WaiverReason], _MAY_BE_EMPTY] = {}
    quoted: Annotated[dict[str, Quote], _MAY_BE_EMPTY] = {}
    supersedes: Texts = ()
    corrects: Texts = ()
    asymmetry: Sentence | None = None
    summary: Sentence | None = None
    topic: Sentence | None = None
    featured: bool = False


class Finding(_FindingKeys, _Source):
    def summary_as_body(self) -> Self | None:
        """Return a copy whose prose is the summary, so that the checks on prose apply to it."""
        prose = {"body": self.summary, "body_line": self.line_of("summary")}
        return self.replace(**prose) if self.summary else None


class Lock(Record):
    """A setting that must keep its value while the decision is in force."""

    file: RelativePath
    key: Text
    value: Json


class DeclinedOption(Record):
    option: Sentence
    reason: Sentence | None = None


class _DecisionKeys(Record):
    title: Sentence
    date: Day
    status: Annotated[DecisionStatus, _ANY_CASE]
    """As the file states it. `Library.status_of` also allows for later decisions."""
    findings: Texts = ()
    chosen: Text | None = None
    locks: Annotated[tuple[Lock, ...], BeforeValidator(as_list)] = ()
    supersedes: Texts = ()
    rejected: Annotated[tuple[DeclinedOption, ...], BeforeValidator(_options)] = ()
    deferred: Annotated[tuple[DeclinedOption, ...], BeforeValidator(_options)] = ()


class Decision(_DecisionKeys, _Source):
    @property
    def is_taken(self) -> bool:
        return self.status not in ("draft", "proposed")

    def chosen_among(self, arms: Mapping[str, Arm]) -> str | None:
        """Find the arm that `chosen` names, or else the only one that is not ruled out."""
        if self.chosen:
            return next((n for n, arm in arms.items() if self.chosen in (n, arm.label)), None)
        declined = {each.option for each in (*self.rejected, *self.deferred)}
        left = [name for name, arm in arms.items() if declined.isdisjoint((name, arm.label))]
        for lock in self.locks:
            key = lock.key.rpartition(".")[2]
            left = [n for n in left if lock.value in (n, arms[n].params.get(key, n))] or left
        return left[0] if len(left) == 1 else None


Document = Finding | Decision


def parse_finding(text: str, slug: str, path: str, parse: ParseYaml) -> Finding:
    header, source = _split(text, slug, path, parse)
    keys, flaws = validate(_FindingKeys, header), dict[Location, str]()
    if keys.status == "current" and not keys.evidence:
        flaws["evidence",] = "a current finding must cite at least one result"
    for key, names in (("evidence", keys.evidence), ("quoted", keys.quoted)):
        for name in filter(name_problem, names):
            flaws[key, name] = "a name may contain only letters, digits, '-', '_' and '.'"
    for name in filter(keys.evidence.__contains__, keys.quoted):
        flaws["quoted", name] = "is also the name of a measured result"
    if flaws:
        raise InputError([header.problem(*flaw) for flaw in flaws.items()], code="invalid-document")
    return Finding.model_construct(**vars(keys), **source)


def parse_decision(text: str, slug: str, path: str, parse: ParseYaml) -> Decision:
    header, source = _split(text, slug, path, parse)
    return Decision.model_construct(**vars(validate(_DecisionKeys, header)), **source)


def _split(text: str, slug: str, path: str, parse: ParseYaml) -> tuple[YamlFile, dict[str, Any]]:
    """Return a file's parsed front matter, and the fields of its `_Source`."""
    text = re.sub(r"\r\n?", "\n", text)
    if not (match := FRONT_MATTER.match(text)):
        remedy = "Begin the file with a line `---`, then its title and status, then another `---`."
        raise InputError(Problem("has no front matter", path, 1), remedy, code="no-front-matter")
    header = parse(match[2], path, 1 + match[1].count("\n"))
    prose = {"body": text[match.end() :], "body_line": 1 + match[0].count("\n")}
    return header, {"slug": slug, "path": path, "lines": header.lines, **prose}
