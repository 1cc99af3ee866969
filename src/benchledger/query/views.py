"""Defines the columns and rows of `rounds`, `runs`, `results`, `findings` and `outputs`."""

import json
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from benchledger.analysis.stored import read_analysis
from benchledger.core.errors import BenchError
from benchledger.core.numbers import counted
from benchledger.core.result import slice_label
from benchledger.documents.library import Library
from benchledger.history.looks import all_looks
from benchledger.ledger.spending import run_spending
from benchledger.ledger.store import rounds_matching
from benchledger.ledger.stored import StoredRound
from benchledger.ledger.workspace import Workspace
from benchledger.spec.experiment import COST

Row = dict[str, Any]


def _columns(**names_by_type: str) -> dict[str, str]:
    return {name: kind for kind, names in names_by_type.items() for name in names.split()}


ROUND = {"round": "VARCHAR", "experiment": "VARCHAR"}
STATUS_COLUMNS = {"withdrawn": "BOOLEAN", "interrupted": "BOOLEAN", "derived": "BOOLEAN"}


def with_status(workspace: Workspace, names: list[str]) -> Iterator[tuple[StoredRound, Row]]:
    """Yield each round with its shared columns. It is loaded afresh, so that it is not cached."""
    for name in names:
        stored = StoredRound(workspace.root, name)
        row = {"round": name, "experiment": stored.experiment, "derived": bool(stored.derived_from)}
        withdrawn = workspace.ledger.withdrawal(stored) is not None
        yield stored, row | {"withdrawn": withdrawn, "interrupted": not stored.is_sealed}


def _rounds(workspace: Workspace, names: list[str]) -> Iterator[Row]:
    by_count = sorted(all_looks(workspace), key=lambda looks: looks.count)
    looks_at = {name: looks.count for looks in by_count for name in looks.rounds}
    for stored, row in with_status(workspace, names):
        plan, withdrawal = stored.plan, workspace.ledger.withdrawal(stored)
        dataset, experiment = plan.dataset, plan.declaration
        sources = (*workspace.ledger.ancestry(stored), plan.continues)
        looks = [looks_at[name] for name in sources if name in looks_at]
        yield row | {
            "created": _utc(plan.created),
            "origin": plan.origin,
            "dataset": dataset and dataset.name,
            "split": dataset and dataset.split,
            "dataset_sha256": dataset and dataset.sha256,
            "item_set": plan.item_set or (stored.recorded.item_set if stored.is_sealed else None),
            "holdout": bool(looks),
            "looks": max(looks, default=None),
            "derived_from": list(plan.derived_from),
            "look_reason": plan.look_reason,
            "arms": list(experiment.arms),
            "baseline": experiment.control,
            "model": experiment.model,
            "judge": experiment.judge,
            "code": plan.code.digest,
            "instrument": plan.instrument.digest,
            "commit": plan.commit,
            "question": experiment.question,
            "withdrawal_reason": withdrawal and withdrawal.reason,
        }


def _runs(workspace: Workspace, names: list[str]) -> Iterator[Row]:
    for stored, row in with_status(workspace, names):
        for run in stored.finished_runs():
            record = stored.run_record(run)
            harness = record.harness
            yield {
                **dict(record),
                **dict(harness.usage),
                **row,
                "run": record.position,
                COST: run_spending(stored, run).get(COST),
                "started": _utc(record.started or harness.started),
                "finished": _utc(record.finished or harness.finished),
                "answered_by": ", ".join(record.resolved_models) or None,
                "harness": harness.name,
                "harness_version": harness.version,
                "params": stored.plan.declaration.arms[record.arm].params,
            }


def _results(workspace: Workspace, names: list[str]) -> Iterator[Row]:
    for stored, row in with_status(workspace, names):
        for result in read_analysis(workspace, stored).results if stored.is_sealed else ():
            slices = [result.slice, *(result.between or ())]
            yield {
                **dict(result),
                **row,
                "slice": "|".join(slice_label(tags) for tags in slices if tags) or None,
                "caveats": [caveat.model_dump(mode="json") for caveat in result.caveats],
            }


def _findings(workspace: Workspace, _: list[str]) -> Iterator[Row]:
    library = Library(workspace)
    for finding in library.findings.values():
        evidence = []
        for name, citation in finding.evidence.items():
            matches = rounds_matching(citation.round, workspace.ledger.rounds)
            cited = matches[0] if len(matches) == 1 else citation.round
            evidence.append({**vars(citation), "name": name, "round": cited})
        yield {
            "finding": finding.slug,
            "slug": finding.slug,
            "title": finding.title,
            "status": library.status_of(finding),
            "date": finding.date and finding.date.isoformat(),
            "rounds": list(dict.fromkeys(cited["round"] for cited in evidence)),
            "evidence": evidence,
            "waived": list(finding.waive),
            "path": finding.path,
        }


def outputs(workspace: Workspace, names: list[str], warnings: list[str]) -> Iterator[Row]:
    """Yield the answers. Add a warning if some rounds' artifacts are absent or altered."""
    from benchledger.ledger.answers import stored_answers, value_text  # This loads polars.

    unread: list[BenchError] = []
    for stored, row in with_status(workspace, names):
        if not any(run.outputs for run in stored.run_records()):
            continue
        try:
            answers = stored_answers(workspace, stored)
        except BenchError as error:
            unread.append(error)
            continue
        for answer in answers:
            whole = {k: json.loads(value_text(getattr(answer, k))) for k in ("output", "grading")}
            yield row | vars(answer) | whole | {"answer": answer.text(stored.plan.declaration)}
    if unread:
        warnings.append(f"`outputs` lacks {counted(len(unread), 'round')}. The last: {unread[-1]}")


def _utc(moment: datetime | None) -> str | None:
    if moment and moment.tzinfo:
        moment = moment.astimezone(UTC).replace(tzinfo=None)
    return moment.isoformat() if moment else None


_EVIDENCE = "STRUCT(name VARCHAR, round VARCHAR, result VARCHAR, says VARCHAR)[]"
_CAVEATS = "STRUCT(rule VARCHAR, severity VARCHAR, message VARCHAR, code VARCHAR)[]"
_OF_ROUNDS = {
    "rounds": _columns(TIMESTAMP="created", VARCHAR="origin dataset split dataset_sha256 item_set")
    | _columns(BOOLEAN="holdout", BIGINT="looks", VARCHAR="look_reason")
    | {"arms": "VARCHAR[]"}
    | _columns(VARCHAR="baseline model judge code instrument commit question withdrawal_reason")
    | {"derived_from": "VARCHAR[]"},
    "runs": _columns(BIGINT="run", VARCHAR="arm status reason", TIMESTAMP="started finished")
    | _columns(VARCHAR="model judge version harness harness_version commit", BOOLEAN="dirty")
    | _columns(VARCHAR="answered_by", BIGINT="input_tokens cached_tokens output_tokens")
    | _columns(DOUBLE="cost_usd", JSON="params state_before state_after"),
    "results": _columns(VARCHAR="id kind metric arm baseline slice standing", BIGINT="n_items")
    | _columns(DOUBLE="baseline_value arm_value delta low high p p_adjusted noise_floor")
    | _columns(
        VARCHAR="noise_floor_basis scale unit summary method verdict expect", DOUBLE="margin"
    )
    | _columns(BOOLEAN="held", VARCHAR="fingerprint model judge qualifier answered_by")
    | {"caveats": _CAVEATS},
    "outputs": _columns(BIGINT="run", VARCHAR="arm item")
    | _columns(BIGINT="repeat", VARCHAR="answer", JSON="output grading"),
}
COLUMNS = {name: ROUND | own | STATUS_COLUMNS for name, own in _OF_ROUNDS.items()} | {
    "findings": _columns(VARCHAR="finding slug title status", DATE="date")
    | {"rounds": "VARCHAR[]", "waived": "VARCHAR[]", "evidence": _EVIDENCE, "path": "VARCHAR"}
}
"""Each view's columns in order, with their SQL types. A column that a row lacks is NULL."""
ROWS = {"rounds": _rounds, "runs": _runs, "results": _results, "findings": _findings}
