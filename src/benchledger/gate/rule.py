"""Defines a gate rule and the evidence that it is given."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from benchledger.core.errors import InputError
from benchledger.core.rule_ids import RuleId
from benchledger.documents.library import Cited, Library
from benchledger.documents.records import Decision, Finding
from benchledger.gate.check import Remarks, SubjectKind, objections, passed
from benchledger.ledger.stored import StoredRound
from benchledger.ledger.workspace import Workspace


@dataclass(frozen=True, kw_only=True)
class CitedResult(Cited):
    """A result that is judged. For a ranking, this is its headline or one of its differences."""

    name: str
    says: str | None = None
    line: int | None = None
    is_disclosure: bool = False
    """Whether this is a loss or a null result that the finding discloses beside a success."""

    @property
    def is_implied(self) -> bool:
        """Whether this difference is checked only because a cited ranking rests on it."""
        return self.ranking is not None and self.result.kind == "difference"


@dataclass(frozen=True)
class Case:
    """The subject that the rules check, with its evidence if it is a finding or a round.

    A round is judged as if a finding cited its claims and contract.
    """

    library: Library
    kind: SubjectKind
    name: str
    """A document's slug, a round's id, a file's path, or `ledger`."""
    finding: Finding | None = None
    rounds: tuple[StoredRound, ...] = ()
    """The cited rounds that match their seals, each listed once. Rules may trust their files."""
    evidence: tuple[CitedResult, ...] = ()
    broken_rounds: tuple[StoredRound, ...] = ()
    """The cited rounds that were interrupted or differ from their seals."""
    unresolved: tuple[tuple[str, int, InputError], ...] = ()
    """The name and line of each citation of a round or a result that the ledger does not have."""
    decision: Decision | None = None
    blocked: frozenset[str] = frozenset()
    """When a file is checked, the findings that the gate blocks."""

    @property
    def workspace(self) -> Workspace:
        return self.library.workspace

    def stated(self, stored: StoredRound | None = None) -> list[CitedResult]:
        """List the evidence, or one round's, without the differences that a ranking implies."""
        return [c for c in self.evidence if not c.is_implied and stored in (None, c.stored)]


Checker = Callable[[Case], Remarks]
_Kinds = Sequence[SubjectKind]
_WITH_EVIDENCE: _Kinds = ("finding", "round")


@dataclass(frozen=True)
class Rule:
    """One check of the gate, with a function for each kind of subject that it applies to.

    A function that makes no remark means "not applicable". The gate drops passes if there is an
    objection, applies `gate.strict` and waivers, and turns a BenchError into a block.
    """

    id: str
    group: str
    checks: dict[SubjectKind, Checker]
    summary: str
    """When the rule blocks and when it warns."""
    why: str
    """The mistake that the rule prevents."""
    remedy: str
    waivable: bool = True
    waivable_for: str = ""
    """For a rule that cannot be waived, describes the cases in which it can."""

    def also(self, kind: SubjectKind) -> Callable[[Checker], Checker]:
        """Decorate a function that applies this rule to another kind of subject."""
        return lambda check: self.checks.setdefault(kind, check)

    @property
    def on_waiving(self) -> str:
        if self.waivable:
            return "A finding can waive it with a reason."
        exception = f", except for {self.waivable_for}" if self.waivable_for else ""
        return f"It cannot be waived{exception}."

    def described(self) -> dict[str, str | bool]:
        names = ("id", "group", "summary", "why", "remedy", "waivable")
        return {name: getattr(self, name) for name in names}


class Group:
    """The rules that answer one question. A decorated function's name is its rule's id."""

    def __init__(self, question: str) -> None:
        self.question = question
        self.rules: list[Rule] = []

    def rule(self, on: _Kinds = _WITH_EVIDENCE, **about: Any) -> Callable[[Checker], Rule]:
        """Decorate a function that makes remarks. `about` holds the fields of its `Rule`."""
        return lambda check: self._add(check.__name__, dict.fromkeys(on, check), about)

    def caveat_rule(self, **about: Any) -> Callable[[Callable[[CitedResult], str | None]], Rule]:
        """Make a rule whose objections are the caveats that carry its id.

        The decorated function says why a result passes, or nothing if the rule does not apply.
        """

        def add(assurance: Callable[[CitedResult], str | None]) -> Rule:
            def check(case: Case) -> Remarks:
                for cited in case.evidence:
                    yield from objections(cited.result, rule.id)
                    if message := assurance(cited):
                        yield passed(message)

            rule = self._add(assurance.__name__, dict.fromkeys(_WITH_EVIDENCE, check), about)
            return rule

        return add

    def _add(self, name: str, checks: dict[SubjectKind, Checker], about: dict[str, Any]) -> Rule:
        rule_id = RuleId(name.replace("_", "-")).value
        self.rules.append(Rule(rule_id, self.question, checks, **about))
        return self.rules[-1]
