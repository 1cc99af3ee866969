"""Settles the arm of each sheet, the arms' names, and the baseline."""

import re
import unicodedata
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from shlex import quote

import polars as pl

from benchledger.core.errors import InputError, Problem, suggest
from benchledger.core.hashing import hash_bytes
from benchledger.core.notices import Some, note, some
from benchledger.core.scrub import scrub
from benchledger.core.text import some_of
from benchledger.reading import choices
from benchledger.reading.inputs import ArmSheet, names_from_paths
from benchledger.reading.mapping import header_of, without_totals
from benchledger.reading.names import word_set, words
from benchledger.reading.options import Options
from benchledger.reading.stops import Choice, UndeclaredError
from benchledger.spec.experiment import Experiment
from benchledger.spec.fields import name_problem
from benchledger.trials import cells
from benchledger.trials.columns import ITEM

_ARM = "arm"
_USUAL_BASELINES = ("baseline", "base", "control", "old", "before", "main", "master")
_EARLIER = word_set("original orig previous prev prior pre older trunk without vanilla champion")
_LATER = word_set(
    "new newer next latest after candidate treatment branch pr head post patched proposed "
    "modified optimized optimised challenger"
)
_VERSION = re.compile(r"(?<![a-z])v(\d+(?:\.\d+)*)|(\d+\.\d+\.\d+|20\d\d-?[01]\d-?[0-3]\d)")
_RERUNS = {"again", "rerun", "repeat"}
_MOST_ARMS = 100
_LONGEST_ARM = 56


@note
def arms_named_by(column: str) -> str:
    return f"The column {column!r} names the arms."


@note
def files_are_arms() -> str:
    return "Each file of the folder is an arm. For runs of one arm, write ARM=FOLDER."


@note
def arguments_are_arms() -> str:
    return "Each file is an arm. For runs of one arm, name it: old=FILE new=FILE old=FILE."


@note
def files_compared(kind: str) -> str:
    return f"Files are compared, not {kind}s. To compare the {kind}s, give --arm {kind}."


@note
def arm_renamed(given: str, recorded: str) -> str:
    return f"The arm {given!r} is recorded as {recorded!r}."


@note
def baseline_chosen(arms: Some, baseline: str) -> str:
    return f"Of {arms}, the baseline is {baseline}. Choose another with --baseline."


@note
def order_in_doubt(baseline: str, earlier: str) -> str:
    return (
        f"{baseline} comes first and is the baseline, but by their names that is {earlier}. "
        f"Give `--baseline {quote(earlier)}`, or name the arms, as ARM=FILE."
    )


def split_by_column(
    sheets: Sequence[ArmSheet], options: Options, notes: list[str]
) -> list[ArmSheet]:
    column = options.arm
    if column is None and any(_holds_several_arms(sheet) for sheet in sheets):
        column = _ARM
        notes.append(arms_named_by(_ARM))
    if column is None:
        return list(sheets)
    return [
        each
        for sheet in sheets
        for each in ([sheet] if sheet.arms_by == column else _split(sheet, column, options))
    ]


def _holds_several_arms(sheet: ArmSheet) -> bool:
    column = cells.find_column(sheet, _ARM)
    return column is not None and sheet.rows[column].drop_nulls().n_unique() > 1


def _split(sheet: ArmSheet, name: str, options: Options) -> list[ArmSheet]:
    column = header_of(sheet, name, "--arm")
    arms = cells.texts(sheet, column)
    if problems := cells.problems_where(sheet, column, arms.is_null(), lambda _: "names no arm"):
        spelt = choices.column(sheet, column)
        filled = f"* REPLACE (coalesce({spelt}::TEXT, 'unnamed') AS {spelt})"
        query = choices.select(options, filled)
        offered = [
            Choice(f"If the rows with no {column} are an arm too", {"query": query}),
            choices.without_empty(sheet, column, options),
        ]
        raise UndeclaredError(problems, offered, None, "Give every trial its arm.", code="no-arm")
    names = arms.unique(maintain_order=True)
    if len(names) > _MOST_ARMS:
        cause = f"has {len(names):,} different values, and at most {_MOST_ARMS} can be arms"
        problem = Problem(cause, sheet.origin, column=column)
        raise InputError(problem, "Check --arm.", code="too-many-arms")
    if len(alike := names.filter(names.str.to_lowercase().is_duplicated())):
        spelt = choices.column(sheet, column)
        query = choices.select(options, f"* REPLACE (lower({spelt}) AS {spelt})")
        cause = f"the arms {some_of(map(repr, alike))} differ only in letter case"
        problem = cells.problem_at(
            sheet, int((arms == _rarest(arms, alike)).arg_true()[0]), column, cause
        )
        raise UndeclaredError(
            problem, [Choice("If they are one arm", {"query": query})], code="arm-case"
        )
    facts = without_totals(sheet.facts)
    return [
        replace(
            sheet.using(column, "arm"),
            arm=f"{sheet.arm}-{arm}" if sheet.named else arm,
            own_arm=arm,
            rows=sheet.rows.filter(arms == arm),
            facts=facts,
        )
        for arm in names
    ]


def _rarest(arms: pl.Series, names: pl.Series) -> str:
    return str(min(names, key=lambda name: int((arms == name).sum())))


def split_by_file(sheets: Sequence[ArmSheet], notes: list[str]) -> list[ArmSheet]:
    """Make an arm of each file of a lone folder, unless its files hold different items."""
    origins = [Path(sheet.origin) for sheet in sheets]
    one_arm = len({(sheet.argument, sheet.arm) for sheet in sheets}) == 1 and not sheets[0].named
    if not one_arm or sheets[0].own_arm or len(set(origins)) < 2:
        return list(sheets)
    if not pl.concat(sheet.rows[ITEM].unique() for sheet in sheets).is_duplicated().any():
        return list(sheets)
    names = names_from_paths(origins)
    notes.append(files_are_arms())
    return [replace(sheet, arm=names[path]) for sheet, path in zip(sheets, origins, strict=True)]


def reading_hints(sheets: Sequence[ArmSheet]) -> Iterator[str]:
    """Notes for when each file became an arm by default, and the user may have meant otherwise."""
    if any(sheet.named for sheet in sheets) or len({sheet.origin for sheet in sheets}) < 2:
        return
    if len({sheet.arm for sheet in sheets}) < len(sheets):
        return
    if all(s.arms_by and s.rows[ITEM].n_unique() > 1 for s in sheets):
        yield files_compared(sheets[0].arms_by or "")
    elif len({sheet.argument for sheet in sheets}) > 2:
        yield arguments_are_arms()


def settle_arms(
    sheets: Sequence[ArmSheet],
    options: Options,
    declared: Experiment | None,
    notes: list[str],
    *,
    for_ledger: bool,
) -> tuple[list[ArmSheet], str]:
    """The sheets under their final names, and the baseline."""
    names = {sheet.arm: safe_arm(sheet.arm) if for_ledger else sheet.arm for sheet in sheets}
    if for_ledger:
        _require_distinct(names)
        notes += [arm_renamed(a, b) for a, b in names.items() if a != b]
    if declared and len(declared.arms) == 1 and not any(p.named or p.own_arm for p in sheets):
        names = dict.fromkeys(names, declared.control)
    sheets = [replace(sheet, arm=names[sheet.arm]) for sheet in sheets]
    arms = list(dict.fromkeys(names.values()))
    if declared:
        _require_declared(arms, declared)
    wanted = options.baseline and names.get(options.baseline, options.baseline)
    if wanted and wanted not in arms:
        raise InputError(
            f"--baseline {wanted}: there is no such arm.", suggest(wanted, arms), code="no-such-arm"
        )
    baseline = wanted or (declared.control if declared else _first_arm(sheets, notes))
    if len({sheet.argument for sheet in sheets}) == 1 and not any(p.metrics for p in sheets):
        sheets.sort(key=lambda sheet: sheet.arm != baseline)  # One table gives no run order.
    return sheets, baseline


def _first_arm(sheets: Sequence[ArmSheet], notes: list[str]) -> str:
    """The baseline. Among the arms of one argument, a name such as `old` comes first."""
    arms = list(dict.fromkeys(sheet.arm for sheet in sheets if sheet.argument == 0))
    if len(arms) == 1 or "baseline" in arms:
        return "baseline" if arms[1:] else arms[0]
    usual = [arm for name in _USUAL_BASELINES for arm in arms if arm.lower() == name]
    baseline = (
        usual or sorted(arms, key=lambda arm: (_age(arm, arms), bool(_RERUNS & set(words(arm)))))
    )[0]
    notes.append(baseline_chosen(some(arms), baseline))
    return baseline


def check_order(
    sheets: Sequence[ArmSheet], baseline: str, options: Options, alerts: list[str]
) -> None:
    """Warn if the names contradict the order of the files, as when `*.csv` puts `new.csv` first."""
    if options.baseline or any(sheet.named for sheet in sheets):
        return
    paths = {sheet.arm: str(sheet.path or sheet.arm) for sheet in sheets}
    ages = {arm: (_age(arm, paths), _age(path, paths.values())) for arm, path in paths.items()}
    others = [sheet.arm for sheet in sheets if sheet.argument > 0 and sheet.arm != baseline]
    others = [arm for arm in others if paths[arm] != paths[baseline]]  # One file against itself.
    earlier = min(others, key=ages.__getitem__, default=baseline)
    if ages[earlier] >= ages[baseline]:
        return
    said = order_in_doubt(baseline, earlier)
    if options.require:
        offered = [Choice(f"If {a} is the baseline", {"baseline": a}) for a in (earlier, baseline)]
        raise UndeclaredError(said, offered, code=said.code, **said.fields)
    alerts.append(said)


def _age(arm: str, arms: Collection[str]) -> tuple[int, tuple[int, ...]]:
    """A sorting key that puts the earliest arm first, by words such as `old` and by version."""

    def said(name: str) -> set[str]:
        return {word.rstrip("0123456789") for word in words(name)}

    own = said(arm) - set.intersection(*map(said, arms))
    # The dates of two different models say nothing of which is the baseline.
    found = _VERSION.search(arm.lower())
    is_series = all(_VERSION.search(name.lower()) for name in arms) and (
        (found and found[1]) or len({re.sub(r"\d+", "", name) for name in arms}) == 1
    )
    version = tuple(map(int, re.findall(r"\d+", found[0]))) if found and is_series else ()
    is_later = bool(own & _LATER)
    is_earlier = bool(own & {*_USUAL_BASELINES, *_EARLIER}) or (
        bool(own & _RERUNS) and not is_later
    )
    return is_later - is_earlier, version


def _require_distinct(names: dict[str, str]) -> None:
    seen: dict[str, str] = {}
    for given, safe in names.items():
        if (other := seen.setdefault(safe.lower(), given)) != given:
            raise InputError(
                f"The arms {other!r} and {given!r} would share the folder name {safe!r}.",
                "Give them names that differ in a letter or a digit.",
                code="arms-collide",
            )


def _require_declared(arms: Sequence[str], declared: Experiment) -> None:
    causes = [f"The experiment has no arm {arm!r}." for arm in arms if arm not in declared.arms]
    causes += [f"No file holds the arm {arm!r}." for arm in declared.arms if arm not in arms]
    if causes:
        example = " ".join(f"{arm}=FILE" for arm in declared.arms)
        remedy = f"Name each file's arm, as in `{example}`, or edit `arms` in bench.yaml."
        raise InputError([Problem(cause) for cause in causes], remedy, code="other-arms")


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
