"""What a rule is, and what it sees. `bench explain`, the manual and the site describe these."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING, Literal

from benchledger.core.errors import BenchError
from benchledger.core.ranking import Ranking
from benchledger.core.result import Caveat, Result
from benchledger.core.rule_ids import RuleId
from benchledger.ledger.stored import StoredRound
from benchledger.ledger.workspace import Workspace

if TYPE_CHECKING:
    from benchledger.documents.library import Library
    from benchledger.documents.records import Citation, Decision, Finding


@dataclass(frozen=True)
class GatePass:
    """One pass of the gate over one project."""

    workspace: Workspace
    library: "Library"
    blocked: frozenset[str] = frozenset()
    """The findings that the gate blocks. They are known by the time that files are checked."""


@dataclass(frozen=True)
class CitedResult:
    name: str
    stored: StoredRound
    result: Result
    says: str | None = None
    line: int | None = None
    ranking: Ranking | None = None
    """Where a ranking is cited. `result` is then its headline, or a difference that it rests on."""
    is_disclosure: bool = False
    """It is a loss or a null that the finding need not have cited, beside the arm's success."""

    @property
    def is_implied(self) -> bool:
        """The finding says nothing of it, but a ranking that it cites must be as sound."""
        return self.ranking is not None and self.result.kind == "difference"


@dataclass(frozen=True)
class Case:
    """A finding, or a round judged as if a current finding cited its claims and contract."""

    gate: GatePass
    finding: "Finding | None"
    rounds: tuple[StoredRound, ...]
    """The cited rounds that are sealed and whole, each once. Rules may trust their files."""
    evidence: tuple[CitedResult, ...]
    broken_rounds: tuple[StoredRound, ...] = ()
    """Cited rounds that are interrupted or differ from their seal."""
    unresolved: "tuple[tuple[str, Citation, BenchError], ...]" = ()
    """Citations, by name, of a round or a result that the ledger does not have."""

    @property
    def workspace(self) -> Workspace:
        return self.gate.workspace

    def evidence_from(self, stored: StoredRound) -> list[CitedResult]:
        return [cited for cited in self.evidence if cited.stored.id == stored.id]


class Group(StrEnum):
    SOUND = "Is the record sound?"
    FAIR = "Was it a fair comparison?"
    COUNTED = "Is everything counted?"
    FOLLOWS = "Does the claim follow?"
    TRUE = "Is the writing still true?"
    OWN = "The team's own rules"


@dataclass(frozen=True)
class Remark:
    """What a rule says of one subject. `message` gives the measured values, for a pass too."""

    outcome: Literal["pass", "warn", "block"]
    message: str
    remedy: str | None = None
    """Where this case has a more exact one than the rule's."""
    file: str | None = None
    line: int | None = None
    waivable: bool | None = None
    """Where this case differs from the rule's."""
    caveat: Caveat | None = None
    """The caveat that this remark repeats, if any."""


Remarks = Iterable[Remark]


@dataclass(frozen=True, kw_only=True)
class Rule:
    """A rule checks the kinds of subject that it has a function for.

    No remark means not applicable. The gate drops passes when there is an objection, applies
    `gate.strict` and waivers, and turns a BenchError into a block.
    """

    id: str
    group: Group
    summary: str
    """When it blocks and when it warns."""
    why: str
    """The failure that it prevents."""
    remedy: str
    waivable: bool = True
    waivable_for: str = ""
    """The exception, where some remarks of an unwaivable rule are waivable."""
    on_evidence: Callable[[Case], Remarks] | None = None
    on_decision: "Callable[[GatePass, Decision], Remarks] | None" = None
    on_file: Callable[[GatePass, str], Remarks] | None = None
    """For each file of `gate.files`, by its path from the project's root."""
    on_ledger: Callable[[GatePass], Remarks] | None = None

    @property
    def on_waiving(self) -> str:
        if self.waivable:
            return "A finding can waive it with a reason."
        exception = f", except for {self.waivable_for}" if self.waivable_for else ""
        return f"It cannot be waived{exception}."

    def described(self) -> dict[str, str | bool]:
        names = ("id", "group", "summary", "why", "remedy", "waivable")
        return {name: getattr(self, name) for name in names}


Assurance = Callable[[CitedResult], str | None]
"""What was found in order for a cited result to pass, or None where the rule does not apply."""


def from_caveats(rule: RuleId, assurance: Assurance) -> Callable[[Case], Remarks]:
    def check(case: Case) -> Remarks:
        for cited in case.evidence:
            yield from objections(cited, rule)
            if message := assurance(cited):
                yield Remark("pass", message)

    return check


def objections(cited: CitedResult, rule: RuleId) -> Remarks:
    for caveat in cited.result.caveats:
        if caveat.rule == rule and caveat.severity != "note":
            yield Remark(caveat.severity, caveat.message, caveat=caveat)


def notes(cited: CitedResult, rule: RuleId) -> str:
    return " ".join(caveat.message for caveat in cited.result.caveats if caveat.rule == rule)
