"""What is constant in a plain file, such as `judge`, is a fact of its run, as a harness records."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from benchledger.reading import column_names
from benchledger.reading.column_names import (
    JUDGES,
    Kind,
    folded,
    has_word,
    meaning,
    word_set,
)
from benchledger.reading.columns import holds_numbers, spelt_alike
from benchledger.reading.inputs import ArmSheet
from benchledger.spec.experiment import Experiment
from benchledger.trials import cells
from benchledger.trials.columns import CACHED, ITEM_HASH, MODEL, REASON, STATUS
from benchledger.trials.conditions import recorded

_SAMPLE = 2000
_FEWEST_CONSTANT = 3
_LARGEST_PANEL = 3

_CONDITIONS = JUDGES | word_set(
    "rubric unit units metric scale scoring grading harness dataset split machine host hardware "
    "cpu gpu device os platform arch build timeout limit threshold tolerance budget"
)
_OTHER_CONDITIONS = re.compile(
    r"(?:task|benchmark|bench|suite|eval|evaluation|data|corpus)_(?:version|revision)$"
    r"|max_(?:score|steps|turns|attempts|time)$"
)
_EITHER = re.compile(r"eval(?:uation)?_(?:model|llm|prompt)")
"""The judge's, or that of what is evaluated."""
_MOMENTS = word_set("timestamp date started finished created at")
_NUMERIC_SETTINGS = re.compile(
    r"(?:limit|timeout|budget|threshold|tolerance|temperature|version|top_[kp])(?:_\w{1,7})?$"
    r"|max_(?:score|steps|turns|attempts|tokens)$"
)
_SYSTEM = (column_names.SYSTEMS - {"experiment"}) | word_set(
    "impl mode revision commit branch sha prompt template temperature top k effort reranker "
    "rerank index embedder embedding chunk quantization threads workers batch params max"
)
_HARMLESS = column_names.REPEATS | word_set(
    "id uuid name label tag title description experiment exp job session trace timestamp date "
    "time started finished created start end at path file filename dir url source shard fold "
    "user author"
)


def with_constant_columns(sheets: Sequence[ArmSheet], experiment: Experiment) -> list[ArmSheet]:
    """A column that is constant within each table and differs between them is a fact of the run."""
    taken = {*map(folded, (*experiment.metrics, *experiment.kept_tags)), MODEL, ITEM_HASH}
    found = [dict(_constants(sheet, taken)) for sheet in sheets] if len(sheets) > 1 else [{}]
    values: dict[str, set[str]] = {}
    for constants in found:
        for header, value in constants.items():
            values.setdefault(folded(header), set()).add(value)
    spelt = {folded(header): header for constants in reversed(found) for header in constants}
    return [
        _with_facts(sheet, {h: v for h, v in own.items() if len(values[folded(h)]) > 1}, spelt)
        for sheet, own in zip(sheets, found, strict=True)
    ]


def _constants(sheet: ArmSheet, taken: set[str]) -> Iterator[tuple[str, str]]:
    own = {cells.find_column(sheet, name) for name in (STATUS, REASON, CACHED)}
    for header in () if sheet.metrics else sheet.unused_headers():
        if folded(header) in taken or header in own or _fact_of(header) is None:
            continue
        # Several judges in one file are a panel, which is as much a condition as one judge.
        is_judge = column_names.words(header)[-1] in JUDGES | {MODEL} and has_word(header, JUDGES)
        most = _LARGEST_PANEL if is_judge and not holds_numbers(sheet, header) else 1
        if sheet.rows[header].head(_SAMPLE).drop_nulls().n_unique() > most:
            continue
        texts = cells.as_tag(spelt_alike(sheet, header)).drop_nulls()
        is_filled = 2 * len(texts) > sheet.rows.height and len(texts) >= _FEWEST_CONSTANT
        if is_filled and texts.n_unique() <= most:
            yield header, " | ".join(texts.unique().sort())
    for name, value in sheet.stated.items():
        if name not in sheet.uses and _is_setting(name, value):
            yield name, value


def _is_setting(name: str, value: str) -> bool:
    """Beside its table, a file also holds its totals, and notes that no name explains."""
    if _fact_of(name) not in ("conditions", "settings"):
        return False
    if re.fullmatch(r"[\d.e+%-]+", value):
        return _NUMERIC_SETTINGS.search(folded(name)) is not None
    return column_names.words(name)[-1] not in _HARMLESS - {"name"}


def _fact_of(header: str) -> str | None:
    """Which of a run's facts a constant column is. None where it is known to be harmless."""
    said, name, kind = column_names.words(header), folded(header), meaning(header).kind
    is_measured = kind not in (Kind.LABEL, Kind.UNKNOWN) and said[-1] not in ("timeout", "limit")
    is_outcome = column_names.may_be_verdict(header) and said[-1] not in JUDGES
    if is_outcome or column_names.is_quotation(header) or said[-1] in ("error", "exception"):
        return None
    if said[-1] in _MOMENTS:
        return None
    if (has_word(header, _CONDITIONS) and not is_measured) or _OTHER_CONDITIONS.search(name):
        return "conditions"
    if _EITHER.search(name):
        return "unexplained"
    if has_word(header, _SYSTEM) and not is_measured:
        return "settings"
    return None if is_measured or said[-1] in _HARMLESS else "unexplained"


def _with_facts(
    sheet: ArmSheet, constants: Mapping[str, str], spelt: Mapping[str, str]
) -> ArmSheet:
    for header, value in constants.items():
        fact = _fact_of(header) or ""
        if fact != "conditions" and value.lower() == sheet.arm.lower():
            sheet = sheet.using(header, "arm")
            continue
        entry = recorded({spelt[folded(header)]: value})
        facts = sheet.facts.model_copy(update={fact: getattr(sheet.facts, fact) | entry})
        whose = "of the system: " if fact == "settings" else ""
        detail = f"{whose}{next(iter(entry.values()), 'not shown')}"
        sheet = replace(sheet, facts=facts).using(header, "condition", detail)
    return sheet
