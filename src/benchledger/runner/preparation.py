"""All that a round needs before anything is measured: its data, items and frozen plan."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

from benchledger.core.errors import InputError
from benchledger.datasets.inputs import without_key
from benchledger.datasets.items import Items, Naming, load_items, require_groups
from benchledger.datasets.pins import fetch_if_pinned
from benchledger.ledger.workspace import Workspace
from benchledger.plans.freeze import freeze
from benchledger.plans.plan import FileSet, Plan
from benchledger.plans.side_files import require_checked_out
from benchledger.runner.frozen_files import FrozenFiles
from benchledger.spec.experiment import Experiment
from benchledger.spec.roles import Role
from benchledger.stats.sequential import FEWEST_ITEMS
from benchledger.trials.columns import ITEM


@dataclass(frozen=True)
class Prepared:
    workspace: Workspace
    plan: Plan
    items: Items | None
    experiment: Experiment
    """As declared. The plan's copy is scrubbed, and so cannot be executed."""

    @property
    def root(self) -> Path:
        return self.workspace.root

    def naming(self, items: Sequence[str] | None) -> Naming:
        """That of the dataset which an execution's items are from."""
        return next(
            (self._namings[i] for i in items or () if i in self._namings), self._only_naming
        )

    @cached_property
    def _namings(self) -> dict[str, Naming]:
        if self.items is None or not self.experiment.is_suite:
            return {}
        namings = self.items.namings
        return {
            item: namings[name] for name, ids in self.items.by_dataset().items() for item in ids
        }

    @property
    def _only_naming(self) -> Naming:
        return next(iter(self.items.namings.values())) if self.items else Naming()

    @cached_property
    def lines(self) -> dict[str, str]:
        """Each item's row of the dataset as JSON, in the dataset's order."""
        items = self.items
        return dict(zip(items.table[ITEM], items.lines, strict=True)) if items else {}

    @cached_property
    def command_lines(self) -> dict[str, str]:
        """The rows as the command gets them. With `grade` and `inputs`, they hold no key."""
        datasets, lines = self.workspace.config.datasets, dict(self.lines)
        for name, items in self.items.by_dataset().items() if self.items else ():
            if name in self.withheld_from:
                lines |= {
                    i: json.dumps(without_key(datasets[name], json.loads(lines[i]))) for i in items
                }
        return lines

    @property
    def withheld_from(self) -> list[str]:
        """The datasets of which the command gets only the id and the `inputs`."""
        datasets, experiment = self.workspace.config.datasets, self.experiment
        return [name for name in experiment.datasets if experiment.grade and datasets[name].inputs]

    def require_checked_out(self, *, code: bool = True) -> None:
        """Refuse to record a round while a DVC output differs from its pointer."""
        paths = self.plan.watched_paths if code else self.plan.instrument.paths
        written = partial(self.workspace.files_written, self.plan.experiment)
        require_checked_out(self.workspace, paths, written)

    def frozen_files(self, *, code: bool = True) -> FrozenFiles:
        plan = (
            self.plan if code else self.plan.model_copy(update={"code": FileSet(), "arm_code": {}})
        )
        return FrozenFiles(self.workspace, plan, self.items.hashes if self.items else {})

    def under(self, plan: Plan) -> "Prepared":
        """For going on with an earlier plan, whose analysis decides which columns are kept."""
        frozen, items = plan.declaration, self.items
        experiment = self.experiment.with_arms_named_as(frozen).taking([Role.ANALYSIS], frozen)
        if experiment.kept_tags != self.experiment.kept_tags:
            items = load_items(self.root, self.workspace.config, experiment, execute=True)
        return replace(self, plan=plan, items=items, experiment=experiment)


def prepare(
    workspace: Workspace,
    name: str,
    look_reason: str | None = None,
    *,
    declaration: Experiment | None = None,
    earlier: Plan | None = None,
) -> Prepared:
    """`declaration` stands in for bench.yaml's. `earlier` is the plan to resume or to regrade."""
    experiment = declaration or workspace.config.experiment(name)
    if not experiment.is_runnable:
        raise InputError(
            f"{name} has no `command` for every arm, so its results can only be imported.",
            f"Give it one in bench.yaml, or use `bench import {name} FILE...`.",
            code="no-command",
        )
    for dataset in experiment.datasets:
        fetch_if_pinned(workspace.root, workspace.config, dataset)
    items = load_items(workspace.root, workspace.config, experiment, execute=True)
    if items:
        require_groups(items, experiment)
        if experiment.stop and len(items.table) < FEWEST_ITEMS:
            raise InputError(
                f"`stop: early` needs {FEWEST_ITEMS} items, and {name} has {len(items.table)}.",
                "Add items, or take out `stop`.",
                code="too-few-items",
            )
    plan = freeze(
        workspace,
        name,
        items=items.table if items else None,
        total_items=items.total if items else None,
        declaration=declaration,
        look_reason=look_reason,
        earlier=earlier,
    )
    return Prepared(workspace, plan, items, experiment)
