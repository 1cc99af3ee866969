"""Rounds written straight through the writer, and ways to tamper with them."""

import hashlib
import json
import os

import polars as pl

from benchledger.core.result import Result
from benchledger.ledger.records import Analysis, RunRecord
from benchledger.ledger.round import Run
from benchledger.ledger.workspace import Workspace
from benchledger.ledger.writer import RoundWriter
from benchledger.plans.freeze import freeze
from benchledger.trials.columns import item_dtypes, trial_dtypes

CONFIG = """
experiments:
  quiz:
    model: none
    arms: {only: {}}
    order: [only]
    metrics: {correct: {better: higher, range: [0, 1]}}
"""
LEVEL = Result(
    id="correct/only",
    kind="level",
    metric="correct",
    arm="only",
    noise_floor=None,
    noise_floor_basis="unmeasured",
    fingerprint="f" * 64,
    model="none",
)


def begin(root):
    (root / "bench.yaml").write_text(CONFIG)
    items = pl.DataFrame([("007", "a"), ("12e3", "b")], item_dtypes([]), orient="row")
    return RoundWriter.begin(root, freeze(Workspace(root), "quiz", items=items), items)


def run_of(scores):
    rows = [{"item": i, "repeat": 0, "status": "ok", "correct": x} for i, x in scores.items()]
    trials = pl.DataFrame(rows, trial_dtypes(["correct"], []))
    return Run(RunRecord(position=1, arm="only", model="none"), trials)


def analysis(*results):
    return Analysis(methods=1, fingerprint="f" * 64, item_set="", run_scores=(), results=results)


def sealed_round(root):
    writer = begin(root)
    writer.add_run(run_of({"12e3": 0.0, "007": 1.0}))
    return writer.seal(analysis(LEVEL))


def edit_quietly(path, old, new):
    """Keeps the file's size and its times."""
    before, text = path.stat(), path.read_text()
    assert old in text
    assert len(old) == len(new)
    path.write_text(text.replace(old, new, 1))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def raise_a_score(stored):
    edit_quietly(next(stored.folder.glob("01-*/trials.csv")), ",0.0", ",1.0")


def seal_again(stored):
    path = stored.folder / "seal.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"files": stored.hash_files()}))


def forge(folder, name, old, new):
    path, seal = folder / name, json.loads((folder / "seal.json").read_text())
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))
    seal["files"][name] = hashlib.sha256(path.read_bytes()).hexdigest()
    (folder / "seal.json").write_text(json.dumps(seal))
