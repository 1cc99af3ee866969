"""Lays out the report of `bench replicate`."""

from collections.abc import Iterator

from benchledger.core import numbers
from benchledger.core.table import Table
from benchledger.runner.replication import Replication


def replication_lines(replication: Replication) -> Iterator[str]:
    rows = []
    for each in replication.results:
        allowed = "" if each.tolerance is None else "no change"
        allowed = f"±{numbers.size(each.ledger, each.tolerance)}" if each.tolerance else allowed
        now = numbers.value(each.again) if each.again else "absent"
        agreement = each.agreement.replace("-", " ") + (f": {each.reason}" if each.reason else "")
        rows.append((each.id, numbers.value(each.ledger), now, allowed, agreement))
    yield from Table(("result", "ledger", "now", "noise allows", ""), rows, (1, 2, 3)).aligned()
    yield from ("", *replication.notes)
    judged = [each.agreement for each in replication.results if each.agreement != "not-judged"]
    name, total = replication.round, numbers.counted(len(judged), "result")
    if replication.holds:
        yield f"{name} replicates: {total} within noise. Nothing was recorded."
    elif judged:
        yield f"{name} does not replicate: {judged.count('differs')} of {total} beyond noise."
    else:
        yield f"No result of {name} could be judged, so it is not replicated."
