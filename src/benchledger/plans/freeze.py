"""Freezes an experiment into a plan, for a new round or to compare with an earlier one."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import Field, RootModel

from benchledger.core.clock import now
from benchledger.core.errors import InputError, Problem
from benchledger.core.files import read_text
from benchledger.core.result import UNKNOWN_MODEL
from benchledger.core.scrub import scrub_reason
from benchledger.core.version import VERSION
from benchledger.plans.checkout import Checkout
from benchledger.plans.errata import planned_errata
from benchledger.plans.file_sets import revision_of, unfetched, watched_set, working_files
from benchledger.plans.hindsight import changed_analysis, unaffected_claims
from benchledger.plans.identity import Key, differences
from benchledger.plans.named_files import (
    PARTS,
    Part,
    is_program,
    named_files,
    possible_outputs,
    unlisted_files,
)
from benchledger.plans.plan import FileSet, Plan, Revision, as_one, each_dataset, planned_dataset
from benchledger.plans.schedule import PlannedRun, confirms, schedule
from benchledger.plans.scrubbing import scrubbed, scrubbed_hashes
from benchledger.plans.side_files import ignored_files, lock_files
from benchledger.spec.config import CONFIG_NAME
from benchledger.spec.experiment import Experiment
from benchledger.spec.functions import function_in
from benchledger.spec.loading import parse_config
from benchledger.spec.yaml_file import parse_yaml, validate

if TYPE_CHECKING:
    import polars as pl


class _Factors(RootModel[dict[str, Annotated[float, Field(gt=0, allow_inf_nan=False)]]]):
    """A calibration file: each arm's factor."""


def freeze(
    checkout: Checkout,
    name: str,
    *,
    origin: Literal["run", "import"] = "run",
    items: "pl.DataFrame | None" = None,
    total_items: int | None = None,
    declaration: Experiment | None = None,
    runs: Sequence[PlannedRun] | None = None,
    look_reason: str | None = None,
    earlier: Plan | None = None,
) -> Plan:
    """Make the plan for a new round.

    An import passes its own `runs`, and a `declaration` if its options add to bench.yaml. When
    resuming or regrading, `earlier` supplies the revision of a `ref` that no longer exists. The
    plan's commands and params are scrubbed, so execute those of `checkout.config`.
    """
    from benchledger.trials.columns import item_set_hash  # These load polars.
    from benchledger.trials.schemas import project_schemas

    experiment = declaration or checkout.config.experiment(name)
    if origin == "run" and (absent := unfetched(checkout, experiment.listed_files)):
        raise absent
    require_files(checkout, name, experiment)
    plan = _plan(checkout, name, experiment, origin)
    found: dict[str, Any] = {
        "schedule": tuple(runs or plan.schedule),
        "dataset": plan.dataset and plan.dataset.model_copy(update={"total_items": total_items}),
        "item_set": None if items is None else item_set_hash(items),
        "errata": planned_errata(
            checkout, name, experiment, lambda: set(() if items is None else items["item"])
        ),
        "schemas": project_schemas(checkout.root),
        "look_reason": look_reason and scrub_reason(look_reason),
    }
    if origin == "run":
        found["commit"] = checkout.git.head if checkout.git else None
        known = _revisions(checkout, experiment, earlier) if earlier else {}
        found["revisions"] = {
            ref: known.get(ref) or revision_of(checkout, ref, experiment.code)
            for ref in experiment.refs
        }
        found["committed_claims"] = _committed_claims(checkout, name)
        found |= side_files(checkout, plan, experiment)
    else:
        # An import adds an undeclared experiment to bench.yaml, less the claims of `--require`.
        added = experiment.model_copy(update={"claims": {}})
        declared = scrubbed(checkout.config.experiments.get(name, added))
        found["declared"] = None if declared == plan.declaration else declared
    return plan.model_copy(update=found)


def todays_plan(checkout: Checkout, name: str) -> Plan:
    """Make the plan that a new run would have, without the parts that need the dataset's items."""
    return _plan(checkout, name, checkout.config.experiment(name), "run")


def then_and_today(
    checkout: Checkout,
    old: Plan,
    name: str | None,
    item_ids: Callable[[], Collection[str]],
    written: Callable[[], Collection[str]],
) -> tuple[Plan, Plan]:
    """Return `old` and today's equivalent of it, in a form that `changes` can compare.

    `name` is the experiment's name today, or None if it is no longer declared. `written` gives the
    files that the round's runs wrote. This needs no dataset on disk, and runs nothing.
    """
    if name is None:
        pins = {key: {"sha256": each.sha256} for key, each in checkout.config.datasets.items()}
        dataset = as_one([d.model_copy(update=pins.get(d.name)) for d in each_dataset(old.dataset)])
        today, experiment = old.model_copy(update={"dataset": dataset}), old.declaration
    else:
        experiment = checkout.config.experiment(name)
        if old.origin == "import":
            # An import keeps no hashes of scrubbed text, so both sides get today's scrubbing.
            declared = old.declared and scrubbed(old.declared)
            update = {"declaration": scrubbed(old.declaration), "declared": declared}
            old = old.model_copy(update=update)
            as_imported = _as_imported(old, experiment)
            found = {"scrubbed": {}, "schedule": old.schedule, "declared": scrubbed(experiment)}
            today = _plan(checkout, name, as_imported, "import").model_copy(update=found)
        else:
            today = _plan(checkout, name, experiment, "run")
            today = today.model_copy(update={"revisions": _revisions(checkout, experiment, old)})
        today = today.model_copy(
            update={"errata": planned_errata(checkout, name, today.declaration, item_ids)}
        )
    code, instrument = (_files_today(checkout, old, experiment, part, written) for part in PARTS)
    files = {"code_at_import" if old.origin == "import" else "code": code, "instrument": instrument}
    own = _arm_code_today(checkout, old, experiment, written) if old.origin == "run" else {}
    return old, today.model_copy(update={**files, "arm_code": own})


def _arm_code_today(
    checkout: Checkout, old: Plan, experiment: Experiment, written: Callable[[], Collection[str]]
) -> dict[str, FileSet]:
    old = old.with_arms_renamed(experiment.renames_since(old.declaration))
    nothing, found = FileSet(named=None if old.code.named is None else {}), {}
    for arm in experiment.arms:
        then = {
            "code": old.arm_code.get(arm, nothing),
            "declaration": old.declaration.own_part(arm),
        }
        own = old.model_copy(update=then), experiment.own_part(arm)
        if (files := _files_today(checkout, *own, "code", written)).digest:
            found[arm] = files
    return found


def require_files(checkout: Checkout, name: str, experiment: Experiment) -> None:
    listed = {"code": experiment.working_code, "instrument": experiment.instrument}
    listed |= {f"arms.{arm}.code": each.code for arm, each in experiment.arms.items()}
    commands = {"grade": experiment.grade, "command": experiment.command}
    commands |= {f"arms.{arm}.command": each.command for arm, each in experiment.arms.items()}
    for key, command in commands.items():
        if (function := function_in(command)) and (key == "grade" or not experiment.refs):
            listed[key] = (function.file,)
    problems = [
        Problem(f"experiments.{name}.{key}: {path!r} is absent, empty or ignored", CONFIG_NAME)
        for key, paths in listed.items()
        for path in paths
        if not working_files(checkout, [path])
    ]
    if problems:
        absent = unfetched(checkout, experiment.listed_files)
        raise absent or InputError(
            problems, "List files or folders that git can track.", code="file-absent"
        )
    for metric in experiment.metrics.values():
        if metric.calibration:
            _factors(checkout, metric.calibration)


def _plan(
    checkout: Checkout, name: str, experiment: Experiment, origin: Literal["run", "import"]
) -> Plan:
    """Build the parts of a plan that do not depend on the dataset's items."""
    created, written = now(), partial(checkout.files_written, name)
    code, instrument = (
        _files(checkout, experiment, part, written if origin == "run" else None) for part in PARTS
    )
    calibration = {}
    for metric, declared in experiment.metrics.items():
        if declared.calibration:
            with suppress(InputError):  # `require_files` reports it before a round begins.
                calibration[metric] = _factors(checkout, declared.calibration)
    own = {
        arm: _files(checkout, experiment.own_part(arm), "code", written)
        for arm in (experiment.arms if origin == "run" else ())
    }
    runs = schedule(experiment, seed=created.isoformat())
    return Plan(
        experiment=name,
        origin=origin,
        created=created,
        declaration=scrubbed(experiment),
        scrubbed=scrubbed_hashes(experiment) if origin == "run" else {},
        schedule=runs,
        confirms=origin == "run" and confirms(experiment, runs),
        dataset=planned_dataset(checkout.config, experiment),
        code=code if origin == "run" else FileSet(),
        arm_code={arm: files for arm, files in own.items() if files.digest},
        code_at_import=FileSet() if origin == "run" else code,
        instrument=instrument,
        calibration=calibration,
        benchledger=VERSION,
    )


def side_files(checkout: Checkout, plan: Plan, experiment: Experiment) -> dict[str, Any]:
    """Work out the plan's `lock_files` and `ignored_files` as they are now."""
    named = {name for files in plan.file_sets.values() for name in files.named or ()}
    return {
        "lock_files": lock_files(checkout, plan.watched_paths),
        "ignored_files": ignored_files(checkout, experiment, named),
    }


def _listed(experiment: Experiment, part: Part) -> tuple[str, ...]:
    return experiment.working_code if part == "code" else experiment.instrument


def _files(
    checkout: Checkout,
    experiment: Experiment,
    part: Part,
    written: Callable[[], Collection[str]] | None,
) -> FileSet:
    """Identify the code or the instrument. Without `written`, only listed files count."""
    listed = _listed(experiment, part)
    if written is None:
        return _only_listed(checkout, listed)
    return watched_set(checkout, listed, named_files(checkout, experiment, part, written), {})


def _only_listed(checkout: Checkout, paths: Sequence[str]) -> FileSet:
    return watched_set(checkout, paths, (), {}).model_copy(update={"named": None})


def _files_today(
    checkout: Checkout,
    old: Plan,
    experiment: Experiment,
    part: Part,
    written: Callable[[], Collection[str]],
) -> FileSet:
    """Identify today's code or instrument by the same rules as the earlier plan did."""
    then = old.recorded_code if part == "code" else old.instrument
    # Dropping `code` or `instrument` does not stop the recorded files from being watched.
    listed = _listed(experiment, part) or then.listed.paths
    if then.named is None:
        return _only_listed(checkout, listed)
    named = named_files(checkout, experiment, part, tuple)
    # A file that the same command named, and that did not count then, is one of its outputs.
    if added := [n for n in named if n not in then.named and not is_program(checkout.root / n)]:
        outputs = set(added).intersection(unlisted_files(checkout, old.declaration, part))
        named = [name for name in named if name not in outputs]
    rewritten = {
        name: digest
        for name, digest in possible_outputs(checkout.root, then.named).items()
        if name in written()
    }
    return watched_set(checkout, listed, named, rewritten)


def _revisions(checkout: Checkout, experiment: Experiment, old: Plan) -> dict[str, Revision]:
    """Resolve each `ref`. One that this clone lacks, such as a deleted branch, keeps its commit."""
    found = {ref: old.revisions[ref] for ref in experiment.refs if ref in old.revisions}
    for ref in experiment.refs:
        with suppress(InputError):
            found[ref] = revision_of(checkout, ref, experiment.code)
    return found


def _factors(checkout: Checkout, file: str) -> dict[str, float]:
    return validate(_Factors, parse_yaml(read_text(checkout.root / file, file), file)).root


def _committed_claims(checkout: Checkout, name: str) -> tuple[str, ...]:
    """Return the claims that are in the last commit, along with all the analysis they rest on."""
    git, experiment = checkout.git, checkout.config.experiments[name]
    text = git.file_at(git.head, CONFIG_NAME) if git and git.head and experiment.claims else None
    try:
        committed = parse_config(text.decode()).experiments.get(name) if text else None
    except (InputError, UnicodeDecodeError):
        return ()
    if committed is None:
        return ()
    return unaffected_claims(experiment, changed_analysis(committed, experiment))


def _as_imported(old: Plan, today: Experiment) -> Experiment:
    """Apply today's edits of bench.yaml to the declaration that an import recorded."""
    old = old.with_arms_renamed(today.renames_since(old.declaration))
    stated, merged = stated_keys(scrubbed(today)), stated_keys(old.declaration)
    if not old.records_declared:
        # A key that bench.yaml lacks today may have come from the files, so it is no edit.
        unknown = {"model": UNKNOWN_MODEL} if today.model == UNKNOWN_MODEL else {}
        edits = [
            (key, now)
            for key, _, now in differences(merged | unknown, stated)
            if now is not None or (len(key) == 1 and key[0] in ("contract", "dataset", "split"))
        ]
    else:
        then = stated_keys(old.declared or old.declaration)
        edits = [(key, now) for key, _, now in differences(then, stated)]
    for key, value in edits:
        if key[0] != "order":  # The files showed it.
            set_key(merged, key, value)
    for part in ("arms", "metrics"):
        members = merged[part]
        merged[part] = {name: members[name] for name in stated[part] | members if name in members}
    claims = merged.get("claims", {}).items()
    merged["claims"] = {name: c for name, c in claims if c["metric"] in merged["metrics"]}
    with suppress(ValueError):
        return Experiment.model_validate(merged)
    return today


def stated_keys(experiment: Experiment) -> dict[str, Any]:
    """Return the keys that differ from their defaults, as JSON."""
    return experiment.model_dump(mode="json", exclude_defaults=True)


def set_key(fields: dict[str, Any], key: Key, value: Any) -> None:
    """Set a nested key of `fields`, or remove it if `value` is None."""
    for part in key[:-1]:
        fields = fields.setdefault(part, {})
    if value is None:
        fields.pop(key[-1], None)
    else:
        fields[key[-1]] = value
