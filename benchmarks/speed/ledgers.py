"""A large project in a git repository: experiments of 20 rounds, and a finding on each.

The product plans, analyses, writes and seals the first experiment's rounds. The other experiments
get those rows and results under plans and seals of their own, which is many times quicker.
"""

import json
import random
import shutil
import subprocess
from datetime import UTC, datetime, timedelta
from pathlib import Path

import polars as pl

from benchledger.analysis.analyse import analyse
from benchledger.core.clock import stamp
from benchledger.core.hashing import hash_file, hash_json
from benchledger.ledger.format import encode
from benchledger.ledger.records import Environment, RunRecord
from benchledger.ledger.round import Round, Run
from benchledger.ledger.stored import PLAN, SEAL, StoredRound
from benchledger.ledger.workspace import Workspace
from benchledger.ledger.writer import RoundWriter
from benchledger.plans.freeze import freeze
from benchledger.plans.plan import FileSet, Plan
from benchledger.trials.columns import item_dtypes, trial_dtypes

ROUNDS_EACH = 20
ITEMS = 1000

_FIRST_DAY = datetime(2020, 1, 1, tzinfo=UTC)
_CHANCE = {"old": 0.55, "new": 0.70}
_EXPERIMENT = """\
  {name}:
    question: Does the change answer more questions?
    dataset: questions
    command: python3 measure.py
    code: [system.txt]
    instrument: [measure.py]
    model: none
    state: none
    arms: {{old: {{params: {{{name}: false}}}}, new: {{params: {{{name}: true}}}}}}
    baseline: old
    metrics: {{correct: {{better: higher, range: [0, 1]}}}}
    claims: {{gain: {{metric: correct, arm: new, expect: improved}}}}
"""
_FINDING = """\
---
title: The change answers more questions
status: current
evidence:
  gain: {{round: {round}, result: gain, says: improved}}
---
Accuracy changed by {{{{ gain }}}} on {{{{ gain.n_items }}}} questions.
"""


def write_project(root: Path, rounds: int) -> None:
    experiments = rounds // ROUNDS_EACH
    names = [f"change-{number:03}" for number in range(experiments)]
    _declare(root, names)
    workspace, items = Workspace(root), _items()
    plans = [_plan(workspace, name, items) for name in names]
    (root / "ledger/findings").mkdir(parents=True)
    for turn in range(ROUNDS_EACH):
        first, *others = (
            _on_turn(plan, turn, hours=turn * experiments + number)
            for number, plan in enumerate(plans)
        )
        recorded = _record(root, first, items)
        latest = [recorded, *(_copy(root, recorded, plan) for plan in others)]
        _commit(root)
    for stored in latest:
        finding = root / f"ledger/findings/{stored.experiment}.md"
        finding.write_text(_FINDING.format(round=stored.id))
    _commit(root)


def add_round(root: Path) -> None:
    """One more round of the first experiment, not yet committed."""
    items = _items()
    _record(root, _plan(Workspace(root), "change-000", items), items)


def _declare(root: Path, names: list[str]) -> None:
    questions = "".join(json.dumps({"id": item}) + "\n" for item in _items()["item"])
    (root / "questions.jsonl").write_text(questions)
    dataset = f"{{path: questions.jsonl, sha256: {hash_file(root / 'questions.jsonl')}}}"
    experiments = "".join(_EXPERIMENT.format(name=name) for name in names)
    files = {
        "bench.yaml": f"datasets:\n  questions: {dataset}\nexperiments:\n{experiments}",
        "mkdocs.yml": "site_name: Findings\ndocs_dir: site\nsite_dir: public\n",
        "measure.py": "raise SystemExit('These rounds are made up.')\n",
        "system.txt": "The system under test.\n",
        ".gitignore": "build/\npublic/\n",
        ".gitattributes": "ledger/** -text\n",
    }
    for name, text in files.items():
        (root / name).write_text(text)
    _git(root, "init", "--quiet")
    _commit(root)


def _items() -> pl.DataFrame:
    ids = [f"question-{number:04}" for number in range(ITEMS)]
    return pl.DataFrame([ids, [hash_json({"id": item}) for item in ids]], item_dtypes([]))


def _plan(workspace: Workspace, name: str, items: pl.DataFrame) -> Plan:
    """Frozen as an import, which does not parse the committed bench.yaml again for each plan."""
    plan = freeze(workspace, name, origin="import", items=items, total_items=ITEMS)
    as_run = {"origin": "run", "code": plan.code_at_import, "code_at_import": FileSet()}
    return plan.model_copy(update=as_run | {"committed_claims": ("gain",)})


def _on_turn(plan: Plan, turn: int, hours: int) -> Plan:
    """The code under test changes between rounds, and the last round has today's."""
    changes: dict[str, object] = {"created": _FIRST_DAY + timedelta(hours=hours)}
    if turn < ROUNDS_EACH - 1:
        earlier = hash_json([plan.experiment, turn])
        changes |= {"code": plan.code.model_copy(update={"digest": earlier})}
    return plan.model_copy(update=changes)


def _record(root: Path, plan: Plan, items: pl.DataFrame) -> StoredRound:
    writer = RoundWriter.begin(root, plan, items)
    runs = tuple(_run(plan, run.position, run.arm, items) for run in plan.schedule)
    for run in runs:
        writer.add_run(run)
    return writer.seal(analyse(Round(plan, items, runs)))


def _run(plan: Plan, position: int, arm: str, items: pl.DataFrame) -> Run:
    difficulty, luck = (
        random.Random(0),
        random.Random(f"{plan.experiment} {plan.code.digest} {position}"),
    )
    rows = [
        {"item": item, "repeat": 0, "status": "ok"}
        | {"correct": float(difficulty.random() + luck.gauss(0, 0.05) < _CHANCE[arm])}
        for item in items["item"]
    ]
    record = RunRecord(
        position=position,
        arm=arm,
        model="none",
        started=plan.created + timedelta(minutes=position),
        finished=plan.created + timedelta(minutes=position, seconds=50),
        commit=plan.commit,
        dirty=False,
        environment=Environment(system="Linux", machine="x86_64", python="3.11", cpus=2),
    )
    return Run(record, pl.DataFrame(rows, trial_dtypes(["correct"], [])))


def _copy(root: Path, original: StoredRound, plan: Plan) -> StoredRound:
    stored = StoredRound(root, f"{plan.experiment}/{stamp(plan.created)}-{plan.code.digest[:8]}")
    shutil.copytree(original.folder, stored.folder)
    (stored.folder / PLAN).write_bytes(encode(plan))
    files = original.seal.files | {PLAN: hash_file(stored.folder / PLAN)}
    seal = original.seal.model_copy(update={"round": stored.id, "files": files})
    (stored.folder / SEAL).write_bytes(encode(seal))
    return stored


def _commit(root: Path) -> None:
    _git(root, "add", "--all")
    _git(root, "commit", "--quiet", "--no-gpg-sign", "--no-verify", "--message", "Record")


def _git(root: Path, *arguments: str) -> None:
    settings = ("user.name=Benchmark", "user.email=benchmark@example.org", "gc.auto=0")
    options = [part for setting in settings for part in ("-c", setting)]
    subprocess.run(["git", *options, *arguments], cwd=root, check=True)
