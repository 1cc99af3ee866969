"""Runs a git revision and the working tree in turn, for `Project.check`."""

import time
from collections.abc import Iterator

from benchledger.analysis import regressions
from benchledger.analysis.analyse import analyse
from benchledger.analysis.regressions import AFTER, Margins, RevisionCheck, checks_of, may_settle
from benchledger.core import numbers
from benchledger.core.errors import InputError
from benchledger.core.notices import Note
from benchledger.core.result import Result
from benchledger.core.text import some_of
from benchledger.history.looks import refuse_uncounted_look
from benchledger.importer.requirement import require_fitting_margin
from benchledger.ledger.round import Round
from benchledger.ledger.workspace import Workspace
from benchledger.plans.file_sets import revision_of, working_set
from benchledger.plans.plan import Revision
from benchledger.runner.against import arm_to_check, measure_against, one_side, stages_of
from benchledger.runner.preparation import Prepared, prepare
from benchledger.runner.progress import Progress
from benchledger.runner.workplaces import sources
from benchledger.spec.config import CONFIG_NAME
from benchledger.spec.loading import parse_config

PATIENCE = 300
"""The seconds after which no further stage starts. A stage takes as long as all earlier ones."""


def check_against(
    workspace: Workspace,
    name: str,
    against: str,
    arm: str | None,
    margin: Margins | None,
    runs: int | None,
    jobs: int,
    progress: Progress,
) -> RevisionCheck:
    experiment = workspace.config.experiment(name)
    checked = arm_to_check(experiment, arm)
    if runs is not None and runs < 2:
        cause = f"`--runs {runs}` cannot show how much runs differ."
        raise InputError(cause, "Give 2 or more.", code="invalid-option", option="runs")
    stages = stages_of(experiment, checked, runs)
    working = prepare(workspace, name, declaration=one_side(experiment, checked, stages[-1]))
    refuse_uncounted_look(workspace, working.plan, working.items, "check")
    revision = revision_of(workspace, against, working.experiment.code or ["."])
    claims = regressions.no_worse_claims(experiment, checked, margin)
    margins = regressions.margins_by_metric(margin, list(experiment.metrics))
    began = time.monotonic()
    analysed: list[tuple[Round, tuple[Result, ...]]] = []

    def is_enough(so_far: Round) -> bool:
        analysed.append((so_far, analyse(so_far).results))
        require_fitting_margin(analysed[-1][1], margins)
        return not may_settle(checks_of(*analysed[-1])) or time.monotonic() - began > PATIENCE

    measure_against(working, against, revision, claims, stages, is_enough, jobs, progress)
    round_, results = analysed[-1]
    notes = [_missed(result) for result in results if result.misses_contract]
    notes += _unchecked(workspace, working, name, checked, revision)
    if arm is None and (others := [other for other in experiment.candidates if other != checked]):
        text = f"Only the arm {checked} was checked. `--arm` takes {some_of(others)}."
        notes.append(Note(text, "one-arm-checked", {"checked": checked}))
    return RevisionCheck(
        experiment=name,
        arm=checked,
        against=against,
        commit=revision.commit,
        runs=len(round_.runs_of(AFTER)),
        checks=checks_of(round_, results),
        notes=tuple(notes),
    )


def _missed(level: Result) -> Note:
    figure = numbers.in_slice(f"{level.metric} is {numbers.value(level)}", level.slice, "where ")
    text = f"The working tree misses the contract, which the gate will refuse: {figure}."
    return Note(text, "contract-missed", {"result": level.id})


def _unchecked(
    workspace: Workspace, working: Prepared, name: str, arm: str, revision: Revision
) -> Iterator[Note]:
    """Note if both sides ran the same code, or if a change to bench.yaml went unmeasured."""
    old_side, code = sources(working, revision, whole_tree=True), working.experiment.code
    if not (differing := some_of(sorted({*old_side.committed, *old_side.dropped}))):
        yield Note("Both sides have the same files.", "same-files")
    elif code and working_set(workspace, code).digest == revision.code.digest:
        yield Note(f"Both sides have the same `code`, and differ in {differing}.", "same-code")
    text = workspace.git and workspace.git.file_at(revision.commit, CONFIG_NAME)
    try:
        old, new = (
            {"params": e.arms[arm].params, "model": e.model_of(arm), "command": e.command_of(arm)}
            for config in (parse_config((text or b"").decode()), workspace.config)
            for e in [config.experiments[name]]
        )
    except (InputError, KeyError, UnicodeDecodeError):
        return
    if changed := " and ".join(f"`{key}`" for key in new if old[key] != new[key]):
        cause = (
            f"Both sides ran with today's {changed}, so that change to bench.yaml is not checked"
        )
        yield Note(f"{cause}. To measure it, declare both as arms.", "config-change-unchecked")
