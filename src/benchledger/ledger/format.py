"""Encodes and reads the ledger's records, and upgrades those of older formats as they load."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from benchledger.core.errors import CheckError, InputError, Problem
from benchledger.core.files import read_bytes
from benchledger.core.hashing import hash_json
from benchledger.core.record import Record
from benchledger.ledger.records import RESTORE
from benchledger.plans.freeze import set_key, stated_keys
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
    """Read and validate a record. `name` is its path from the project's root, for messages."""
    try:
        data = read_bytes(path)
    except OSError as error:
        raise CheckError(
            Problem(f"cannot be read: {error.strerror}", name), RESTORE, code="unreadable-file"
        ) from error
    try:
        record = kind.model_validate_json(_upgraded(kind, data))
    except ValidationError as error:
        _refuse_newer(_declared_format(data), name)
        problems = [
            Problem(details["msg"], name, column=".".join(map(str, details["loc"])) or None)
            for details in error.errors()
        ]
        raise CheckError(problems, RESTORE, code="invalid-record") from None
    _refuse_newer(getattr(record, "format", FORMAT), name)
    return record


def _upgraded(kind: type[Record], data: bytes) -> bytes:
    """Convert an older record to today's shape. Sealed bytes on disk are never rewritten."""
    steps = _UPGRADES.get(kind, {})
    written = _declared_format(data) if steps else None
    if not isinstance(written, int) or written >= max(steps):
        return data
    fields = json.loads(data)
    for since, step in steps.items():
        if written < since:
            step(fields)
    return json.dumps(fields).encode()


def _plan_from_format_1(plan: dict[str, Any]) -> None:
    plan |= {"keeps_outputs": False, "hashes_scrubbed_text": False}
    if plan.get("origin") == "import":
        # Release 0.1 recorded the working tree as an import's code, and called the experiment up
        # to date. It must stay so, because upgrading never starts a benchmark.
        plan |= {"code_at_import": plan.pop("code", {}), "commit": None}
        plan |= {"records_declared": False, "stands_for_a_run": True}


def _plan_from_format_2(plan: dict[str, Any]) -> None:
    plan["lists_all_post_hoc"] = not plan.get("derived_from")


_UPGRADES: dict[type[Record], dict[int, Callable[[dict[str, Any]], None]]] = {
    Plan: {2: _plan_from_format_1, 3: _plan_from_format_2}
}
"""Each step runs on records older than its format number.

A step sets explicit fields, so that no other module needs to look at a record's format.
"""


def with_recovered_hashes(old: Plan, today: Experiment) -> Plan:
    """Fill in the hashes of scrubbed text that a plan of format 1 lacks, where they can be known.

    Format 1 kept one hash of the whole unscrubbed plan. If today's secret text reproduces that
    hash, the text has not changed.
    """
    if old.hashes_scrubbed_text or old.origin != "run":
        return old
    if not (hidden := list(differences(stated_keys(today), stated_keys(scrubbed(today))))):
        return old
    fields = stated_keys(old.declaration)
    former = {name: was for was, name in today.renames_since(old.declaration).items()}
    for key, text, _ in hidden:
        key = ("arms", former.get(key[1], key[1]), *key[2:]) if key[0] == "arms" else key
        if key[0] != "arms" or key[1] in fields["arms"]:
            set_key(fields, key, text)
    experiment = Experiment.model_validate(fields)
    whole = {
        "declaration": {
            k: v for k, v in fields.items() if k not in ("question", "qualifier", "manual")
        },
        "order": [list(experiment.arms), list(experiment.metrics)],
        "dataset": old.dataset and [old.dataset.sha256, old.dataset.selection],
        "code": old.code.digest,
        "instrument": old.instrument.digest,
        "calibration": old.calibration,
    }
    if hash_json(whole) != old.key:
        return old
    return old.model_copy(update={"scrubbed": scrubbed_hashes(experiment)})


def on_common_files(old: Plan, new: Plan) -> tuple[Plan, Plan]:
    """Leave out the files that commands name, where either plan did not look for them."""
    parts = [p for p in PARTS if None in (getattr(old, p).named, getattr(new, p).named)]

    def listed(plan: Plan) -> Plan:
        own = {arm: files.listed for arm, files in plan.arm_code.items() if files.listed.digest}
        kept = {"arm_code": own} if "code" in parts else {}
        return plan.model_copy(update=kept | {part: getattr(plan, part).listed for part in parts})

    return listed(old), listed(new)


def _declared_format(data: bytes) -> object:
    try:
        return json.loads(data)["format"]
    except (ValueError, KeyError, TypeError, RecursionError):
        return None


def _refuse_newer(version: object, name: str) -> None:
    if isinstance(version, int) and version > FORMAT:
        raise InputError(
            Problem(f"is in ledger format {version}, and this release reads up to {FORMAT}", name),
            "Upgrade benchledger.",
            code="newer-format",
        )


def _laid_out(value: Any) -> str:
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return "[\n" + ",\n".join(f"    {_compact(member)}" for member in value) + "\n  ]"
    if isinstance(value, dict) and len(_compact(value)) > 80:
        pairs = (f"    {_compact(key)}: {_compact(inner)}" for key, inner in value.items())
        return "{\n" + ",\n".join(pairs) + "\n  }"
    return _compact(value)


def _compact(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, allow_nan=False)
