"""Adds tags to a round's items after the fact: from a table, or from an outcome."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from statistics import median

from benchledger.amending.amendments import Amended, draft, record
from benchledger.analysis.breakdowns import item_scores
from benchledger.core.errors import InputError, Problem, no_such, suggest
from benchledger.core.notices import Note
from benchledger.core.numbers import counted, plain
from benchledger.core.scrub import scrub
from benchledger.core.text import printable, some_of
from benchledger.ledger.records import AddedTag
from benchledger.ledger.stored import StoredRound
from benchledger.ledger.workspace import Workspace
from benchledger.reading import read_table
from benchledger.spec.fields import column_problem
from benchledger.trials import cells
from benchledger.trials.columns import ITEM, LINE
from benchledger.trials.sheet import Sheet

_Tags = dict[str, dict[str, str]]
"""Each tag's values, by item."""
_LONGEST_VALUE = 80


def add_tags(
    workspace: Workspace,
    name: str,
    file: Path | None,
    reason: str,
    *,
    outcome: str | None,
    item: str | None,
    columns: Sequence[str],
) -> Amended:
    stored = workspace.ledger.find_round(name)
    stored.require_whole()
    experiment, planned = stored.plan.declaration, stored.item_ids()
    outcomes = [f"{metric}/{arm}" for metric in experiment.metrics for arm in experiment.arms]
    if outcome not in (None, *outcomes):
        raise no_such("outcome", outcome or "", outcomes, stored.id)
    if file is not None:
        sheet = read_table(file, "Give one table, with a column of item ids and one for each tag.")
        datasets = map(workspace.config.datasets.get, experiment.datasets)
        id_names = [item] if item else [ITEM, *(each.item for each in datasets if each), "id"]
        tags, notes = _read_tags(sheet, planned, id_names, columns), list(sheet.notes)
    elif outcome is not None:
        tags, notes = _split_by(stored, outcome)
    else:
        remedy = "Give a FILE, or `--outcome METRIC/ARM`."
        raise InputError("There is nothing to tag by.", remedy, code="no-tags")
    earlier = (tag.name for tag in workspace.ledger.added_tags(stored.id))
    used = (*experiment.metrics, *experiment.number_columns, *experiment.kept_tags, *earlier)
    remedy = "Rename the column, or choose the others with `--tag`."
    for tag in tags:
        if problem := column_problem(tag):
            raise InputError(problem, remedy, code="invalid-name", name=tag)
        if tag.lower() in map(str.lower, used):
            message = f"{stored.id} already has {tag!r}, which cannot be replaced."
            raise InputError(message, remedy, code="tag-exists", name=tag)
    added = [AddedTag(name=tag, values=values, outcome=outcome) for tag, values in tags.items()]
    label = "post hoc and not causal" if outcome else "post hoc"
    message = f"`bench show {stored.id}` has the new slices, labelled {label}."
    notes.append(Note(message, "new-slices", {"round": stored.id}))
    summary = "; ".join(_described(tag, len(planned)) for tag in added)
    amendment = draft("tags", reason, rounds=[stored.id], tags=added)
    return record(workspace, amendment, f"Tagged {stored.id} by {summary}.", notes=notes)


def _split_by(stored: StoredRound, outcome: str) -> tuple[_Tags, list[str]]:
    """Split the items by whether the outcome happened at all, or in halves if it always did."""
    metric, _, arm = outcome.partition("/")
    scored = item_scores(stored.load(), metric, arm).select(ITEM, "score").drop_nulls()
    scores: dict[str, float] = dict(sorted(scored.iter_rows()))
    if len(distinct := sorted(set(scores.values()))) < 2:
        raise InputError(f"{outcome} is the same for every item.", code="constant-outcome")
    bounds = stored.plan.declaration.metrics[metric].range
    cut, labels = bounds[0] if bounds else 0, ("none", "some")
    if distinct[0] != cut:
        cut, labels = min(median(scores.values()), distinct[-2]), ("low", "high")
    values = {name: labels[score > cut] for name, score in scores.items()}
    message = f"An item is {labels[1]!r} when its {metric} under {arm} is above {plain(cut)}."
    return {f"{metric}_{arm}": values}, [Note(message, "outcome-split", {"cut": cut})]


def _described(tag: AddedTag, planned: int) -> str:
    sizes = [f"{value}: {n:,}" for value, n in sorted(Counter(tag.values.values()).items())]
    untagged = planned - len(tag.values)
    rest = f"; {counted(untagged, 'item')} untagged" if untagged else ""
    return f"{tag.name} ({some_of(sizes)}{rest})"


def _read_tags(
    sheet: Sheet, planned: set[str], id_names: list[str], wanted: Sequence[str]
) -> _Tags:
    """Read the `wanted` columns, or else every column that has a value, as tags."""
    item = _column(sheet, id_names, "--item")
    others = (column for column in sheet.rows.columns if column not in (item, LINE))
    rest = (column for column in others if cells.texts(sheet, column).count())
    if not (columns := [_column(sheet, [name], "--tag") for name in wanted] or list(rest)):
        raise InputError(Problem("has nothing besides the items", sheet.origin), code="no-tags")
    items = cells.texts(sheet, item).fill_null("")
    problems = [
        cells.problem_at(sheet, index, item, f"{name!r} is not an item of the round")
        for index, name in enumerate(items)
        if name not in planned
    ]
    tags: _Tags = {}
    for column in columns:
        values: dict[str, str] = {}
        for index, value in enumerate(cells.as_tag(cells.texts(sheet, column))):
            earlier = None if value is None else values.setdefault(items[index], value)
            if value and (cause := _flaw(value, earlier)):
                problems.append(cells.problem_at(sheet, index, column, cause))
        if not values:
            problems.append(Problem("is empty", sheet.origin, column=column))
        tags[column.strip()] = dict(sorted(values.items()))
    if problems:
        remedy = "Correct the table, or choose its columns with `--tag`."
        raise InputError(problems, remedy, code="bad-cells")
    return tags


def _column(sheet: Sheet, names: Sequence[str], option: str) -> str:
    if found := next(filter(None, (cells.find_column(sheet, name) for name in names)), None):
        return found
    problem = Problem(f"has no column {names[0]!r}", sheet.origin)
    hint = suggest(names[0], (header for header in sheet.rows.columns if header != LINE))
    raise InputError(problem, f"{hint} Name it with `{option} COLUMN`.", code="no-such-column")


def _flaw(value: str, earlier: str | None) -> str | None:
    """Say why a value cannot be a tag. `earlier` is the first value that its item was given."""
    if len(value) > _LONGEST_VALUE:
        return f"has {len(value)} characters, and a tag may have {_LONGEST_VALUE}"
    if printable(value) != value or "\n" in value:
        return "holds a line break or a control character"
    if scrub(value) != value:
        return "looks like a secret, an address or a local path, and tags are published"
    if earlier != value:
        return f"is {value!r}, but an earlier row gives this item {earlier!r}"
    return None
