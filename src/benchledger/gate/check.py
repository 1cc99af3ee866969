"""Defines the gate's checklist, which `publish-gate --json` prints and the site shows."""

from typing import Any, Literal

from benchledger.core.record import Record
from benchledger.core.result import Caveat

CheckOutcome = Literal["pass", "warn", "block", "waived", "not-applicable"]
SubjectKind = Literal["finding", "round", "decision", "file", "ledger"]

LEDGER = "ledger"
"""The subject of checks on the ledger as a whole."""


class Check(Record):
    """One rule's outcome for one subject. A rule with several objections gives several checks."""

    subject: str
    """A finding's or decision's slug, a round's id, a file's path, or `ledger`."""
    kind: SubjectKind
    rule: str
    outcome: CheckOutcome
    code: str | None = None
    """Says which of the rule's objections this is. Programs use it instead of `message`."""
    message: str
    remedy: str = ""
    waiver: str | None = None
    """The reason given, for a waived check."""
    enforced: bool = True
    """False for a document that is published under a banner whatever its checks say."""
    file: str | None = None
    line: int | None = None
    caveat: Caveat | None = None
    """The caveat that the check reports, if any, with its code and fields."""

    @property
    def blocks(self) -> bool:
        return self.outcome == "block" and self.enforced


class GateReport(Record):
    passed: bool
    checks: tuple[Check, ...]
    message: str = ""
    """Set when the gate fails without a blocking check, because there was nothing to check."""

    def of(self, kind: SubjectKind, subject: str) -> tuple[Check, ...]:
        return tuple(c for c in self.checks if c.subject == subject and c.kind == kind)

    def blocks(self, kind: SubjectKind, subject: str) -> bool:
        return any(check.blocks for check in self.of(kind, subject))

    def to_dict(self) -> dict[str, Any]:
        return self.model_dump(mode="json")
