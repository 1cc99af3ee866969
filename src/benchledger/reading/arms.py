"""Whose each sheet is: the arms, their names, and the baseline."""

import re
import unicodedata
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from shlex import quote

import polars as pl

from benchledger.core.errors import InputError, Problem, suggest
from benchledger.core.hashing import hash_bytes
from benchledger.core.scrub import scrub
from benchledger.core.text import some_of
from benchledger.reading.column_names import is_label, word_set, words
from benchledger.reading.inputs import ArmSheet, names_from_paths
from benchledger.reading.options import Options
from benchledger.spec.experiment import Experiment
from benchledger.spec.fields import name_problem
from benchledger.trials import cells
from benchledger.trials.columns import ITEM, LINE
from benchledger.trials.facts import Usage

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


def split_by_column(
    sheets: Sequence[ArmSheet], options: Options, notes: list[str]
) -> list[ArmSheet]:
    column = options.arm
    if column is None and any(_holds_several_arms(sheet) for sheet in sheets):
        column = _ARM
        notes.append(f"The column {_ARM!r} names the arms.")
    if column is None:
        return list(sheets)
    return [
        each
        for sheet in sheets
        for each in ([sheet] if sheet.arms_by == column else _split(sheet, column))
    ]


def _holds_several_arms(sheet: ArmSheet) -> bool:
    column = cells.find_column(sheet, _ARM)
    return column is not None and sheet.rows[column].drop_nulls().n_unique() > 1


def _split(sheet: ArmSheet, name: str) -> list[ArmSheet]:
    if (column := cells.find_column(sheet, name)) is None:
        headers = (header for header in sheet.rows.columns if header != LINE)
        cause = f"has no column {name!r} to name the arms"
        raise InputError(Problem(cause, sheet.origin), suggest(name, headers))
    arms = cells.texts(sheet, column)
    if problems := cells.problems_where(sheet, column, arms.is_null(), lambda _: "names no arm"):
        raise InputError(problems, "Give every row its arm.")
    names = arms.unique(maintain_order=True)
    if len(names) > _MOST_ARMS:
        cause = f"has {len(names):,} different values, and at most {_MOST_ARMS} can be arms"
        raise InputError(Problem(cause, sheet.origin, column=column), "Check --arm.")
    # A harness's totals are of the whole file, and true of no part of it.
    facts = sheet.facts.model_copy(
        update={"planned_trials": None, "headlines": (), "usage": Usage()}
    )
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


def split_by_file(sheets: Sequence[ArmSheet], notes: list[str]) -> list[ArmSheet]:
    """A folder given alone holds arms, unless its files hold different items and so are one run."""
    origins = [Path(sheet.origin) for sheet in sheets]
    one_arm = len({(sheet.argument, sheet.arm) for sheet in sheets}) == 1 and not sheets[0].named
    if not one_arm or sheets[0].own_arm or len(set(origins)) < 2:
        return list(sheets)
    if not pl.concat(sheet.rows[ITEM].unique() for sheet in sheets).is_duplicated().any():
        return list(sheets)
    names = names_from_paths(origins)
    notes.append("Each file of the folder is an arm. For runs of one arm, write ARM=FOLDER.")
    return [replace(sheet, arm=names[path]) for sheet, path in zip(sheets, origins, strict=True)]


def reading_hints(sheets: Sequence[ArmSheet]) -> Iterator[str]:
    """Where each file became an arm by default, and the user may well have meant otherwise."""
    if any(sheet.named for sheet in sheets) or len({sheet.origin for sheet in sheets}) < 2:
        return
    if len({sheet.arm for sheet in sheets}) < len(sheets):
        return
    if all(s.arms_by and s.rows[ITEM].n_unique() > 1 for s in sheets):
        kind = sheets[0].arms_by
        yield f"Files are compared, not {kind}s. To compare the {kind}s, give --arm {kind}."
    elif len({sheet.argument for sheet in sheets}) > 2:
        yield "Each file is an arm. For runs of one arm, name it: old=FILE new=FILE old=FILE."


def pooling_hints(sheets: Sequence[ArmSheet], options: Options) -> Iterator[str]:
    """Where a lone table has every item under every value of a text column, as arms would."""
    if len(sheets) > 1 or options.arm or (sheet := sheets[0]).metrics:
        return
    rows, items = sheet.rows, sheet.rows[ITEM].n_unique()
    if not 1 < items < rows.height:
        return
    for header in (h for h in rows.columns if h not in (ITEM, LINE) and not is_label(h)):
        values = rows[header].n_unique()
        if (
            1 < values <= _MOST_ARMS
            and rows.n_unique([ITEM, header]) == items * values
            and cells.numbers(sheet, header) is None
        ):
            yield (
                f"Every item has a row for each value of {header!r}, and these count as repeats "
                f"of one arm. If it names arms, give --arm {header}."
            )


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
        notes += [f"The arm {a!r} is recorded as {b!r}." for a, b in names.items() if a != b]
    if declared and len(declared.arms) == 1 and not any(p.named or p.own_arm for p in sheets):
        names = dict.fromkeys(names, declared.control)
    sheets = [replace(sheet, arm=names[sheet.arm]) for sheet in sheets]
    arms = list(dict.fromkeys(names.values()))
    if declared:
        _require_declared(arms, declared)
    wanted = options.baseline and names.get(options.baseline, options.baseline)
    if wanted and wanted not in arms:
        raise InputError(f"--baseline {wanted}: there is no such arm.", suggest(wanted, arms))
    baseline = wanted or (declared.control if declared else _first_arm(sheets, notes))
    if len({sheet.argument for sheet in sheets}) == 1 and not any(p.metrics for p in sheets):
        sheets.sort(key=lambda sheet: sheet.arm != baseline)  # One table gives no run order.
    return sheets, baseline


def _first_arm(sheets: Sequence[ArmSheet], notes: list[str]) -> str:
    """Among the arms of one argument, the user chose no order, so a telling name comes first."""
    arms = list(dict.fromkeys(sheet.arm for sheet in sheets if sheet.argument == 0))
    if len(arms) == 1 or "baseline" in arms:
        return "baseline" if arms[1:] else arms[0]
    usual = [arm for name in _USUAL_BASELINES for arm in arms if arm.lower() == name]
    baseline = (
        usual or sorted(arms, key=lambda arm: (_age(arm, arms), bool(_RERUNS & set(words(arm)))))
    )[0]
    notes.append(f"Of {some_of(arms)}, the baseline is {baseline}. Choose another with --baseline.")
    return baseline


def check_order(
    sheets: Sequence[ArmSheet], baseline: str, options: Options, alerts: list[str]
) -> None:
    """`*.csv` puts `new.csv` first. Where only the order chose the baseline, names may object."""
    if options.baseline or any(sheet.named for sheet in sheets):
        return
    paths = {sheet.arm: str(sheet.path or sheet.arm) for sheet in sheets}
    ages = {arm: (_age(arm, paths), _age(path, paths.values())) for arm, path in paths.items()}
    others = [sheet.arm for sheet in sheets if sheet.argument > 0 and sheet.arm != baseline]
    others = [arm for arm in others if paths[arm] != paths[baseline]]  # One file against itself.
    earlier = min(others, key=ages.__getitem__, default=baseline)
    if ages[earlier] >= ages[baseline]:
        return
    cause = f"{baseline} comes first and is the baseline, but by their names that is {earlier}."
    remedy = f"Give `--baseline {quote(earlier)}`, or name the arms, as ARM=FILE."
    if options.require:
        raise InputError(cause, remedy)
    alerts.append(f"{cause} {remedy}")


def _age(arm: str, arms: Collection[str]) -> tuple[int, tuple[int, ...]]:
    """Least for the earliest, by the words that tell it from the other arms, then by version."""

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
            )


def _require_declared(arms: Sequence[str], declared: Experiment) -> None:
    causes = [f"The experiment has no arm {arm!r}." for arm in arms if arm not in declared.arms]
    causes += [f"No file holds the arm {arm!r}." for arm in declared.arms if arm not in arms]
    if causes:
        example = " ".join(f"{arm}=FILE" for arm in declared.arms)
        remedy = f"Name each file's arm, as in `{example}`, or edit `arms` in bench.yaml."
        raise InputError([Problem(cause) for cause in causes], remedy)


def safe_arm(name: str) -> str:
    """Fit to name a folder. A name that loses letters gains a hash, so that it stays its own."""
    if name_problem(name) is None and scrub(name) == name:
        return name
    plain = "".join(c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c))
    slug = re.sub(r"[^A-Za-z0-9._]+", "-", scrub(plain)).strip("._-")
    if plain.isascii() and scrub(plain) == plain and name_problem(slug) is None:
        return slug
    start = slug[:_LONGEST_ARM].replace(".", "-").strip("_-") or "arm"
    return f"{start}-{hash_bytes(name.encode(errors='replace'))[:6]}"
