"""`Project.check`, from its refusals to its answer."""

import time

from benchledger.analysis.analyse import analyse
from benchledger.analysis.regressions import (
    AFTER,
    Margins,
    RevisionCheck,
    checks_of,
    margins_by_metric,
    may_settle,
    no_worse_claims,
)
from benchledger.core import numbers
from benchledger.core.errors import InputError
from benchledger.core.notices import Note
from benchledger.core.result import Result, slice_label
from benchledger.core.text import some_of
from benchledger.history.looks import refuse_uncounted_look
from benchledger.importer.requirement import require_fitting_margin
from benchledger.ledger.round import Round
from benchledger.ledger.workspace import Workspace
from benchledger.plans.file_sets import revision_of, working_set
from benchledger.plans.plan import Revision
from benchledger.runner.against import arm_to_check, measure_against, one_side, stages_of
from benchledger.runner.preparation import prepare
from benchledger.runner.progress import Progress
from benchledger.runner.workplaces import sources
from benchledger.spec.config import CONFIG_NAME
from benchledger.spec.loading import parse_config

PATIENCE = 300
"""Seconds after which a check begins no further stage. Each takes as long as all before it."""


def check_against(
    workspace: Workspace,
    name: str,
    against: str,
    *,
    arm: str | None,
    margin: Margins | None,
    runs: int | None,
    jobs: int,
    progress: Progress,
) -> RevisionCheck:
    experiment = workspace.config.experiment(name)
    checked = arm_to_check(experiment, arm)
    if runs is not None and runs < 2:
        raise InputError(
            f"`--runs {runs}` cannot show how much runs differ.",
            "Give 2 or more.",
            code="invalid-option",
        )
    stages = stages_of(experiment, checked, runs)
    working = prepare(workspace, name, declaration=one_side(experiment, checked, stages[-1]))
    refuse_uncounted_look(workspace, working.plan, working.items, "check")
    code = working.experiment.code
    revision = revision_of(workspace, against, code or ["."])
    claims = no_worse_claims(experiment, checked, margin)
    began = time.monotonic()
    analysed: list[tuple[Round, tuple[Result, ...]]] = []

    def is_enough(so_far: Round) -> bool:
        analysed.append((so_far, analyse(so_far).results))
        require_fitting_margin(analysed[-1][1], margins_by_metric(margin, list(experiment.metrics)))
        return not may_settle(checks_of(*analysed[-1])) or time.monotonic() - began > PATIENCE

    measure_against(working, against, revision, claims, stages, is_enough, jobs, progress)
    round_, results = analysed[-1]
    notes = [*map(_missed, (result for result in results if result.misses_contract))]
    old_side = sources(working, revision, whole_tree=True)
    if not (old_side.committed or old_side.dropped):
        notes.append(Note("Both sides have the same files.", "same-files"))
    elif code and working_set(workspace, code).digest == revision.code.digest:
        differing = some_of(sorted({*old_side.committed, *old_side.dropped}))
        notes.append(
            Note(f"Both sides have the same `code`, and differ in {differing}.", "same-code")
        )
    if changed := _changed_keys(workspace, name, checked, revision):
        notes.append(
            Note(
                f"Both sides ran with today's {' and '.join(changed)}, so that change to "
                "bench.yaml is not checked. To measure it, declare both as arms.",
                "config-change-unchecked",
            )
        )
    if arm is None and (others := [other for other in experiment.candidates if other != checked]):
        notes.append(
            Note(
                f"Only the arm {checked} was checked. `--arm` takes {some_of(others)}.",
                "one-arm-checked",
                {"checked": checked},
            )
        )
    return RevisionCheck(
        experiment=name,
        arm=checked,
        against=against,
        commit=revision.commit,
        runs=len(round_.runs_of(AFTER)),
        checks=checks_of(round_, results),
        notes=tuple(notes),
    )


def _missed(level: Result) -> str:
    where = f", where {slice_label(level.slice)}" if level.slice else ""
    figure = f"{level.metric} is {numbers.value(level)}{where}"
    return Note(
        f"The working tree misses the contract, which the gate will refuse: {figure}.",
        "contract-missed",
    )


def _changed_keys(workspace: Workspace, name: str, arm: str, revision: Revision) -> list[str]:
    """Those that make the arm what it is, and that the revision's bench.yaml gives otherwise."""
    text = workspace.git and workspace.git.file_at(revision.commit, CONFIG_NAME)
    try:
        then = parse_config((text or b"").decode()).experiments.get(name)
    except (InputError, UnicodeDecodeError):
        return []
    if then is None or arm not in then.arms:
        return []
    old, new = (
        {"params": e.arms[arm].params, "model": e.model_of(arm), "command": e.command_of(arm)}
        for e in (then, workspace.config.experiment(name))
    )
    return [f"`{key}`" for key in new if old[key] != new[key]]
