"""Keeps secrets and local paths out of a plan, while an edit to them can still be detected."""

from typing import Any

from benchledger.core.hashing import hash_json, short
from benchledger.core.scrub import hide_credentials, scrub_json
from benchledger.plans.identity import differences
from benchledger.spec.experiment import Experiment
from benchledger.spec.roles import Role


def scrubbed(experiment: Experiment) -> Experiment:
    """Return the experiment with secrets, addresses and local paths replaced by placeholders."""
    fields = experiment.model_dump(mode="json")
    fields["arms"] = {name: _scrubbed(arm) for name, arm in fields["arms"].items()}
    for key in ("command", "grade", "pairwise", "model", "judge", "matrix"):
        if fields.get(key):
            fields[key] = _scrubbed(fields[key])
    if experiment.probe and experiment.probe.command:
        fields["state"]["command"] = _scrubbed(experiment.probe.command)
    return Experiment.model_validate(fields)


def scrubbed_hashes(experiment: Experiment) -> dict[Role, dict[str, str]]:
    """Hash the original text of each key that scrubbing changes, by role and dotted key."""
    hashes, public = {}, scrubbed(experiment)
    for role in (Role.MEASUREMENT, Role.GRADING) if public != experiment else ():
        hidden = differences(experiment.keys_of(role), public.keys_of(role))
        if by_key := {".".join(key): short(hash_json(text)) for key, text, _ in hidden}:
            hashes[role] = by_key
    return hashes


def _scrubbed(value: Any) -> Any:
    return scrub_json(hide_credentials(value))
