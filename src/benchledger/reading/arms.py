"""Decides the arm of each sheet, the arms' names, and the baseline."""

import re
import unicodedata
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from shlex import quote

import polars as pl

from benchledger.core.errors import InputError, Problem, suggest
from benchledger.core.hashing import hash_bytes
from benchledger.core.scrub import scrub
from benchledger.core.text import some_of
from benchledger.reading.choices import by_replacing, without_empty
from benchledger.reading.inputs import names_from_paths
from benchledger.reading.mapping import header_of, without_totals
from benchledger.reading.names import word_set, words
from benchledger.reading.sheets import ArmSheet, Context, Sheets
from benchledger.reading.stops import Choice, UndeclaredError
from benchledger.spec.fields import name_problem
from benchledger.trials import cells
from benchledger.trials.columns import ITEM

_BASELINES = ("baseline", "base", "control", "old", "before", "main", "master")
_EARLIER = word_set("original orig previous prev prior pre older trunk without vanilla champion")
_LATER = word_set(
    "new newer next latest after candidate treatment branch pr head post patched proposed "
    "modified optimized optimised challenger"
)
_VERSION = re.compile(r"(?<![a-z])v\d+(?:\.\d+)*|\d+\.\d+\.\d+|20\d\d-?[01]\d-?[0-3]\d")
_MOST_ARMS = 100
_LONGEST_ARM = 56


def split_by_column(sheets: Sheets, context: Context) -> Sheets:
    """Make a sheet for each value of `--arm`, or of a column that is called `arm`."""
    name = context.options.arm
    columns = (s.rows[header] for s in sheets if (header := cells.find_column(s, "arm")))
    if name is None and any(column.drop_nulls().n_unique() > 1 for column in columns):
        name = "arm"
        context.note("arms-named-by", "The column 'arm' names the arms.", column=name)
    return [part for sheet in sheets for part in _split(sheet, name)] if name else sheets


def _split(sheet: ArmSheet, name: str) -> Sheets:
    if sheet.arms_by == name:
        return [sheet]  # The harness's reader has already split the file.
    column = header_of(sheet, name, "--arm")
    arms = cells.texts(sheet, column)
    if problems := cells.problems_where(sheet, column, arms.is_null(), "names no arm"):
        filled = f"coalesce({sheet.sql(column)}::TEXT, 'unnamed')"
        kept = by_replacing(f"If the rows with no {column} are an arm too", sheet, column, filled)
        offered = [kept, without_empty(sheet, column)]
        raise UndeclaredError(problems, offered, None, "Give every trial its arm.", code="no-arm")
    names = arms.unique(maintain_order=True)
    if len(names) > _MOST_ARMS:
        cause = f"has {len(names):,} different values, and at most {_MOST_ARMS} can be arms"
        problem = Problem(cause, sheet.origin, column=column)
        raise InputError(problem, "Check --arm.", code="too-many-arms")
    if len(alike := names.filter(names.str.to_lowercase().is_duplicated())):
        rarest = min(alike, key=lambda arm: (arms == arm).sum())
        cause = f"the arms {some_of(map(repr, alike))} differ only in letter case"
        problem = cells.problem_at(sheet, (arms == rarest).arg_true()[0], column, cause)
        lowered = by_replacing("If they are one arm", sheet, column, f"lower({sheet.sql(column)})")
        raise UndeclaredError(problem, [lowered], code="arm-case")
    whole = replace(sheet.using(column, "arm"), facts=without_totals(sheet.facts))
    prefix = f"{sheet.arm}-" if sheet.named else ""
    return [
        replace(whole, arm=prefix + arm, own_arm=arm, rows=sheet.rows.filter(arms == arm))
        for arm in names
    ]


def split_by_file(sheets: Sheets, context: Context) -> Sheets:
    """Make an arm of each file of a folder given alone, unless they hold different items."""
    origins = [Path(sheet.origin) for sheet in sheets]
    if any(sheet.named for sheet in sheets) or len(set(origins)) < 2:
        return sheets
    if len({sheet.arm for sheet in sheets}) == len(sheets):
        _note_other_groupings(sheets, context)
    if sheets[0].own_arm or len({(sheet.argument, sheet.arm) for sheet in sheets}) > 1:
        return sheets
    if not pl.concat(sheet.rows[ITEM].unique() for sheet in sheets).is_duplicated().any():
        return sheets
    said = "Each file of the folder is an arm. For runs of one arm, write ARM=FOLDER."
    context.note("files-are-arms", said)
    names = names_from_paths(origins)
    return [replace(sheet, arm=names[path]) for sheet, path in zip(sheets, origins, strict=True)]


def _note_other_groupings(sheets: Sheets, context: Context) -> None:
    if all(sheet.arms_by and sheet.rows[ITEM].n_unique() > 1 for sheet in sheets):
        kind = sheets[0].arms_by
        said = f"Files are compared, not {kind}s. To compare the {kind}s, give --arm {kind}."
        context.note("files-compared", said, kind=kind)
    elif len({sheet.argument for sheet in sheets}) > 2:
        said = "Each file is an arm. For runs of one arm, name it: old=FILE new=FILE old=FILE."
        context.note("arguments-are-arms", said)


def settle_arms(sheets: Sheets, context: Context) -> tuple[Sheets, str]:
    """Return the sheets under their arms' final names, and the baseline."""
    declared, wanted = context.declared, context.options.baseline
    names = {sheet.arm: sheet.arm for sheet in sheets}
    if context.for_ledger:
        names = _folder_names(names, context)
    if declared and len(declared.arms) == 1 and not any(s.named or s.own_arm for s in sheets):
        names = dict.fromkeys(names, declared.control)
    sheets = [replace(sheet, arm=names[sheet.arm]) for sheet in sheets]
    arms = list(dict.fromkeys(names.values()))
    if declared and set(arms) != set(declared.arms):
        causes = [f"The experiment has no arm {arm!r}." for arm in arms if arm not in declared.arms]
        causes += [f"No file holds the arm {arm!r}." for arm in declared.arms if arm not in arms]
        example = " ".join(f"{arm}=FILE" for arm in declared.arms)
        remedy = f"Name each file's arm, as in `{example}`, or edit `arms` in bench.yaml."
        raise InputError([Problem(cause) for cause in causes], remedy, code="other-arms")
    if wanted and (wanted := names.get(wanted, wanted)) not in arms:
        cause = f"--baseline {wanted}: there is no such arm."
        raise InputError(cause, suggest(wanted, arms), code="no-such-arm")
    baseline = wanted or (declared.control if declared else _default_baseline(sheets, context))
    if len({sheet.argument for sheet in sheets}) == 1 and not any(s.metrics for s in sheets):
        sheets.sort(key=lambda sheet: sheet.arm != baseline)  # One table gives no run order.
    return sheets, baseline


def _default_baseline(sheets: Sheets, context: Context) -> str:
    """Choose an arm of the first argument, and warn if a later one is named like the baseline."""
    arms = list(dict.fromkeys(sheet.arm for sheet in sheets if sheet.argument == 0))
    usual = (arm for name in _BASELINES for arm in arms if arm.lower() == name)
    baseline = next(usual, None) or min(arms, key=lambda arm: _age(arm, arms))
    if len(arms) > 1 and baseline != "baseline":
        said = f"Of {some_of(arms)}, the baseline is {baseline}. Choose another with --baseline."
        context.note("baseline-chosen", said, baseline=baseline)
    if any(sheet.named for sheet in sheets):
        return baseline
    # A shell's `*.csv` puts `new.csv` before `old.csv`.
    paths = {sheet.arm: str(sheet.path or sheet.arm) for sheet in sheets}
    others = [s.arm for s in sheets if s.argument > 0 and paths[s.arm] != paths[baseline]]
    ages = {arm: (_age(arm, paths), _age(path, paths.values())) for arm, path in paths.items()}
    if (earlier := min([baseline, *others], key=ages.__getitem__)) != baseline:
        said = (
            f"{baseline} comes first and is the baseline, but the names suggest {earlier}. "
            f"Give `--baseline {quote(earlier)}`, or name the arms, as ARM=FILE."
        )
        offered = [Choice(f"If {a} is the baseline", {"baseline": a}) for a in (earlier, baseline)]
        is_required = bool(context.options.require)
        context.warn("order-in-doubt", said, offered, stop=is_required, earlier=earlier)
    return baseline


def _age(name: str, names: Collection[str]) -> tuple[int, list[int]]:
    """A sorting key that puts `old` before `new`, and `v9` before `v10`."""
    said = {each: {word.rstrip("0123456789") for word in words(each)} for each in names}
    own = said[name] - set.intersection(*said.values())
    is_series = len({_VERSION.sub("", each.lower()) for each in names}) == 1
    version = re.findall(r"\d+", " ".join(_VERSION.findall(name.lower()))) if is_series else []
    is_earlier = not own.isdisjoint((*_BASELINES, *_EARLIER, "again"))
    return (not own.isdisjoint(_LATER)) - is_earlier, list(map(int, version))


def _folder_names(arms: Collection[str], context: Context) -> dict[str, str]:
    """Give each arm a name that is safe for a folder, and distinct in any letter case."""
    names, seen = {arm: safe_arm(arm) for arm in arms}, dict[str, str]()
    for given, safe in names.items():
        if (other := seen.setdefault(safe.lower(), given)) != given:
            cause = f"The arms {other!r} and {given!r} would share the folder name {safe!r}."
            remedy = "Give them names that differ in a letter or a digit."
            raise InputError(cause, remedy, code="arms-collide")
        if given != safe:
            said = f"The arm {given!r} is recorded as {safe!r}."
            context.note("arm-renamed", said, given=given, recorded=safe)
    return names


def safe_arm(name: str) -> str:
    """Make a name fit for a folder. One that loses letters gains a hash, to stay distinct."""
    if name_problem(name) is None and scrub(name) == name:
        return name
    plain = "".join(c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c))
    slug = re.sub(r"[^A-Za-z0-9._]+", "-", scrub(plain)).strip("._-")
    if plain.isascii() and scrub(plain) == plain and name_problem(slug) is None:
        return slug
    start = slug[:_LONGEST_ARM].replace(".", "-").strip("_-") or "arm"
    return f"{start}-{hash_bytes(name.encode(errors='replace'))[:6]}"
