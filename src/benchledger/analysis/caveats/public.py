"""Makes a caveat that may be published for any dataset, in the place where it is found.

Its sentence and fields may hold only numbers, round ids and names that `bench.yaml` declares.
Declare one that quotes an item, a tag's value or text from a run with `core.notices.caveat`.
"""

from functools import partial

from pydantic_core import to_jsonable_python

from benchledger.core.result import Caveat, Severity
from benchledger.core.rule_ids import RuleId


def caveat(severity: Severity, rule: RuleId, code: str, text: str, /, **fields: object) -> Caveat:
    plain = to_jsonable_python(fields, inf_nan_mode="null", fallback=lambda number: number.item())
    return Caveat(rule=rule, severity=severity, code=code, message=text, fields=plain, public=True)


note = partial(caveat, "note")
warn = partial(caveat, "warn")
block = partial(caveat, "block")
