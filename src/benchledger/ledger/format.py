"""Encodes and reads the ledger's records, and upgrades those of older formats as they load."""

import json
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from benchledger.core.errors import InputError, Problem
from benchledger.core.hashing import hash_json
from benchledger.core.record import Record
from benchledger.ledger.records import invalid_record, record_bytes
from benchledger.plans.freeze import set_key
from benchledger.plans.identity import differences
from benchledger.plans.named_files import PARTS
from benchledger.plans.plan import FORMAT, Plan
from benchledger.plans.scrubbing import scrubbed, scrubbed_hashes
from benchledger.spec.experiment import Experiment

AnyRecord = TypeVar("AnyRecord", bound=Record)


def encode(record: Record) -> bytes:
    """Write a record as JSON, with one line for each key or list member to keep diffs readable."""
    fields = record.model_dump(mode="json")
    if isinstance(record, Plan):
        # A release with one more optional key must write the same plan for those who ignore it.
        fields = {"format": record.format} | record.model_dump(mode="json", exclude_defaults=True)
    lines = [f"  {_compact(key)}: {_laid_out(value)}" for key, value in fields.items()]
    return ("{\n" + ",\n".join(lines) + "\n}\n").encode()


def read_record(kind: type[AnyRecord], path: Path | str, name: str) -> AnyRecord:
    """Read and validate a record. An older one is upgraded in memory, and never on disk."""
    data = record_bytes(path, name)
    try:
        record = kind.model_validate_json(_upgraded_plan(data) if kind is Plan else data)
    except ValidationError as error:
        _refuse_newer(_declared_format(data), name)
        details = ((each["msg"], ".".join(map(str, each["loc"]))) for each in error.errors())
        raise invalid_record([Problem(m, name, column=key or None) for m, key in details]) from None
    _refuse_newer(getattr(record, "format", FORMAT), name)
    return record


def _upgraded_plan(data: bytes) -> bytes:
    """Set explicit fields on an older plan, so that no other module looks at format numbers."""
    if (written := _declared_format(data)) >= 3:
        return data
    plan = json.loads(data)
    plan["lists_all_post_hoc"] = not plan.get("derived_from")
    if written < 2:
        plan |= {"keeps_outputs": False, "hashes_scrubbed_text": False}
    if written < 2 and plan.get("origin") == "import":
        # Release 0.1 recorded the working tree as an import's code, and called the experiment up
        # to date. It must stay so, because upgrading never starts a benchmark.
        plan |= {"code_at_import": plan.pop("code", {}), "commit": None}
        plan |= {"records_declared": False, "stands_for_a_run": True}
    return json.dumps(plan).encode()


def assuming_same_secrets(plan: Plan, other: Plan) -> Plan:
    """Give a plan of format 1, which has no hashes of scrubbed text, those of the other plan."""
    return plan if plan.hashes_scrubbed_text else plan.replace(scrubbed=other.scrubbed)


def with_recovered_hashes(old: Plan, today: Experiment) -> Plan:
    """Fill in the hashes of scrubbed text that a plan of format 1 lacks, where they can be known.

    Format 1 kept one hash of the whole unscrubbed plan. If today's secret text reproduces that
    hash, the text has not changed.
    """
    if old.hashes_scrubbed_text or old.origin != "run":
        return old
    if not (hidden := list(differences(today.stated_keys(), scrubbed(today).stated_keys()))):
        return old
    fields = old.declaration.stated_keys()
    former = {name: was for was, name in today.renames_since(old.declaration).items()}
    for key, text, _ in hidden:
        key = ("arms", former.get(key[1], key[1]), *key[2:]) if key[0] == "arms" else key
        if key[0] != "arms" or key[1] in fields["arms"]:
            set_key(fields, key, text)
    experiment = Experiment.model_validate(fields)
    unhashed = ("question", "qualifier", "manual")
    whole = {
        "declaration": {key: value for key, value in fields.items() if key not in unhashed},
        "order": [list(experiment.arms), list(experiment.metrics)],
        "dataset": old.dataset and [old.dataset.sha256, old.dataset.selection],
        "code": old.code.digest,
        "instrument": old.instrument.digest,
        "calibration": old.calibration,
    }
    return old.replace(scrubbed=scrubbed_hashes(experiment)) if hash_json(whole) == old.key else old


def on_common_files(old: Plan, new: Plan) -> tuple[Plan, Plan]:
    """Leave out the files that commands name, where either plan did not look for them."""
    parts = [p for p in PARTS if None in (getattr(old, p).named, getattr(new, p).named)]

    def listed(plan: Plan) -> Plan:
        own = {arm: files.listed for arm, files in plan.arm_code.items() if files.listed.digest}
        kept = {"arm_code": own} if "code" in parts else {}
        return plan.model_copy(update=kept | {part: getattr(plan, part).listed for part in parts})

    return listed(old), listed(new)


def _declared_format(data: bytes) -> int:
    """Return the record's format, or today's if the record is too damaged to say."""
    try:
        return int(json.loads(data)["format"])
    except (ValueError, KeyError, TypeError, OverflowError, RecursionError):
        return FORMAT


def _refuse_newer(version: int, name: str) -> None:
    if version > FORMAT:
        cause = f"is in ledger format {version}, and this release reads up to {FORMAT}"
        raise InputError(Problem(cause, name), "Upgrade benchledger.", code="newer-format")


def _laid_out(value: Any) -> str:
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return "[\n" + ",\n".join(f"    {_compact(member)}" for member in value) + "\n  ]"
    if isinstance(value, dict) and len(_compact(value)) > 80:
        pairs = (f"    {_compact(key)}: {_compact(inner)}" for key, inner in value.items())
        return "{\n" + ",\n".join(pairs) + "\n  }"
    return _compact(value)


def _compact(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, allow_nan=False)
