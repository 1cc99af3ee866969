"""The built-in rules, in the order of the checklist."""

from benchledger.gate.rule import Rule
from benchledger.gate.rules import (
    claim_follows,
    everything_counted,
    fair_comparison,
    sound_record,
    writing_still_true,
)
from benchledger.gate.rules.custom import custom_rules
from benchledger.spec.config import GateSettings

_GROUPS = (sound_record, fair_comparison, everything_counted, claim_follows, writing_still_true)
RULES: dict[str, Rule] = {str(rule.id): rule for group in _GROUPS for rule in group.RULES}


def rules_of(settings: GateSettings) -> dict[str, Rule]:
    """Return the built-in rules, followed by the team's own."""
    return RULES | {rule.id: rule for rule in custom_rules(settings)}
