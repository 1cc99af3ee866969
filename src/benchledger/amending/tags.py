"""Adds tags to a round's items after the fact: from a table, or from an outcome."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from statistics import median

from benchledger.amending.amendments import Amended, draft, record
from benchledger.analysis.flips import item_scores
from benchledger.core.errors import CheckError, InputError, Problem, suggest
from benchledger.core.notices import Note
from benchledger.core.numbers import counted, plain
from benchledger.core.scrub import scrub
from benchledger.core.text import printable, some_of
from benchledger.ledger.records import AddedTag
from benchledger.ledger.stored import StoredRound
from benchledger.ledger.workspace import Workspace
from benchledger.plans.plan import each_dataset
from benchledger.reading import read_table
from benchledger.spec.fields import column_problem
from benchledger.trials import cells
from benchledger.trials.columns import ITEM, LINE
from benchledger.trials.sheet import Sheet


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
    if stored.seal_problems:
        raise CheckError(
            stored.seal_problems,
            "Only a complete, unedited round can be tagged.",
            code="round-not-whole",
        )
    if outcome is not None:
        _check_outcome(stored, outcome)
    planned = stored.items()[ITEM].to_list()
    if file is not None:
        tags, notes = read_tags(file, planned, _item_names(workspace, stored, item), columns)
    elif outcome is not None:
        tags, notes = _split_by(stored, outcome)
    else:
        raise InputError(
            "There is nothing to tag by.", "Give a FILE, or `--outcome METRIC/ARM`.", code="no-tags"
        )
    _check_names(workspace, stored, tags)
    added = [AddedTag(name=tag, values=values, outcome=outcome) for tag, values in tags.items()]
    label = "post hoc and not causal" if outcome else "post hoc"
    summary = "; ".join(_described(tag, len(planned)) for tag in added)
    return record(
        workspace,
        draft("tags", reason, rounds=[stored.id], tags=added),
        f"Tagged {stored.id} by {summary}.",
        notes=[
            *notes,
            Note(
                f"`bench show {stored.id}` has the new slices, labelled {label}.",
                "new-slices",
                {"round": stored.id},
            ),
        ],
    )


def _item_names(workspace: Workspace, stored: StoredRound, given: str | None) -> list[str]:
    declared = (workspace.config.datasets.get(d.name) for d in each_dataset(stored.plan.dataset))
    return [given] if given else [ITEM, *(dataset.item for dataset in declared if dataset), "id"]


def _check_outcome(stored: StoredRound, outcome: str) -> None:
    experiment = stored.plan.declaration
    known = [f"{metric}/{arm}" for metric in experiment.metrics for arm in experiment.arms]
    if outcome not in known:
        raise InputError(
            f"{stored.id} has no METRIC/ARM {outcome!r}.",
            suggest(outcome, known),
            code="no-such-result",
            round=stored.id,
            name=outcome,
        )


def _split_by(stored: StoredRound, outcome: str) -> tuple[dict[str, dict[str, str]], list[str]]:
    """Split the items by whether the outcome happened at all, or in halves if it always did."""
    metric, _, arm = outcome.partition("/")
    scored = item_scores(stored.load(), metric, arm).select(ITEM, "score").drop_nulls()
    scores: dict[str, float] = dict(sorted(scored.iter_rows()))
    if len(set(scores.values())) < 2:
        raise InputError(
            f"{outcome} does not vary between items, so it splits nothing.", code="constant-outcome"
        )
    bounds = stored.plan.declaration.metrics[metric].range
    cut, labels = bounds[0] if bounds else 0, ("none", "some")
    if min(scores.values()) != cut:
        below_top = sorted(set(scores.values()))[-2]
        cut, labels = min(median(scores.values()), below_top), ("low", "high")
    values = {name: labels[score > cut] for name, score in scores.items()}
    note = Note(
        f"An item is {labels[1]!r} when its {metric} under {arm} is above {plain(cut)}.",
        "outcome-split",
        {"metric": metric, "arm": arm},
    )
    return {f"{metric}_{arm}": values}, [note]


def _check_names(workspace: Workspace, stored: StoredRound, names: Iterable[str]) -> None:
    experiment = stored.plan.declaration
    earlier = (tag.name for tag in workspace.ledger.added_tags(stored.id))
    taken = {
        name.lower()
        for name in (
            *experiment.metrics,
            *experiment.number_columns,
            *experiment.kept_tags,
            *earlier,
        )
    }
    for name in names:
        if problem := column_problem(name):
            raise InputError(
                problem,
                "Rename the column, or choose the others with `--tag`.",
                code="invalid-name",
            )
        if name.lower() in taken:
            raise InputError(
                f"{stored.id} already has {name!r}, and what is recorded cannot be replaced.",
                "Give the new tag another name, or choose other columns with `--tag`.",
                code="tag-exists",
                round=stored.id,
            )


def _described(tag: AddedTag, planned: int) -> str:
    sizes = [f"{value}: {n:,}" for value, n in sorted(Counter(tag.values.values()).items())]
    untagged = planned - len(tag.values)
    rest = f"; {counted(untagged, 'item')} untagged" if untagged else ""
    return f"{tag.name} ({some_of(sizes)}{rest})"


_LONGEST_VALUE = 80


def read_tags(
    path: Path, planned: Collection[str], item_names: Sequence[str], wanted: Sequence[str]
) -> tuple[dict[str, dict[str, str]], list[str]]:
    """Return each tag's values by item, and notes on what the reader assumed."""
    sheet = read_table(path, "Give one table, with a column of item ids and one for each tag.")
    item = _column(sheet, item_names, "--item")
    chosen = [_column(sheet, [name], "--tag") for name in wanted]
    rest = (column for column in sheet.rows.columns if column not in (item, LINE))
    columns = chosen or [column for column in rest if cells.texts(sheet, column).count()]
    if not columns:
        raise InputError(
            Problem("has nothing besides the items", sheet.origin), "Add a tag.", code="no-tags"
        )
    items: list[str | None] = cells.texts(sheet, item).to_list()
    known = {*planned}
    problems = [
        cells.problem_at(sheet, index, item, f"{name or ''!r} is not an item of the round")
        for index, name in enumerate(items)
        if name not in known
    ]
    tags = {column.strip(): _values(sheet, column, items, problems) for column in columns}
    if problems:
        raise InputError(
            problems, "Correct the table, or choose its columns with `--tag`.", code="bad-cells"
        )
    return tags, list(sheet.notes)


def _column(sheet: Sheet, names: Sequence[str], option: str) -> str:
    if found := next(filter(None, (cells.find_column(sheet, name) for name in names)), None):
        return found
    headers = [header for header in sheet.rows.columns if header != LINE]
    remedy = f"{suggest(names[0], headers)} Name it with `{option} COLUMN`."
    raise InputError(
        Problem(f"has no column {names[0]!r}", sheet.origin), remedy, code="no-such-column"
    )


def _values(
    sheet: Sheet, column: str, items: list[str | None], problems: list[Problem]
) -> dict[str, str]:
    values: dict[str, str] = {}
    texts = cells.as_tag(cells.texts(sheet, column))
    for index, (item, value) in enumerate(zip(items, texts, strict=True)):
        if item is None or value is None:
            continue
        if len(value) > _LONGEST_VALUE:
            cause = f"has {len(value)} characters, and a tag may have {_LONGEST_VALUE}"
        elif printable(value) != value or "\n" in value:
            cause = "holds a line break or a control character"
        elif scrub(value) != value:
            cause = "looks like a secret, an address or a local path, and tags are published"
        elif values.setdefault(item, value) != value:
            cause = f"gives {item!r} the tag {value!r}, and an earlier row {values[item]!r}"
        else:
            continue
        problems.append(cells.problem_at(sheet, index, column, cause))
    if not texts.count():
        problems.append(Problem("is empty", sheet.origin, column=column))
    return dict(sorted(values.items()))
