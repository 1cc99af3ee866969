"""Reads what may make a trial suspect: how it ended, its retries, its price and its answer."""

from collections.abc import Collection, Iterable

import polars as pl

from benchledger.trials import cells, columns
from benchledger.trials.columns import ANSWER_HASH, FINISH_REASON, RETRIES, SEAT, UNGRADED
from benchledger.trials.sheet import Sheet

_FINISH_REASON_FIELDS = (FINISH_REASON, "finishReason", "stop_reason", "stopReason", "done_reason")
"""The field's name in the OpenAI, Gemini, Anthropic, Bedrock and Ollama APIs."""
_SEAT_FIELDS = (SEAT, "position", "slot", "side", "shown_first", "swapped")
_TOKEN_LIMITS = (
    *("length", "max_tokens", "max_output_tokens", "token_limit"),
    *("model_length", "model_context_window_exceeded"),
)
_NEARLY_ALL = 0.95
_FEWEST_ANSWERS = 20

_FINISH = pl.col(FINISH_REASON).cast(pl.String).str.to_lowercase()
WAS_CUT_OFF = _FINISH.str.extract(r"(\w+)$").is_in(_TOKEN_LIMITS).fill_null(False)
"""Whether a trial's answer ended at a token limit. An enum may print as `Reason.MAX_TOKENS`."""
WAS_RETRIED = (pl.col(RETRIES).cast(pl.Float64, strict=False) > 0).fill_null(False)


def with_flags(
    sheet: Sheet, trials: pl.DataFrame, declared: Collection[str], costs: Iterable[str]
) -> pl.DataFrame:
    """Add the optional columns and ANSWER_HASH to a sheet's trials.

    `declared` are the metrics and tags, which keep their own meaning whatever they are called.
    """
    found: dict[str, pl.Series | pl.Expr] = {}
    if column := _first_of(sheet, _FINISH_REASON_FIELDS):
        found[FINISH_REASON] = cells.scrubbed(cells.texts(sheet, column))
    column = _first_of(sheet, _SEAT_FIELDS)
    if column and sheet.rows[column].drop_nulls().n_unique() <= 2:
        found[SEAT] = cells.scrubbed(cells.texts(sheet, column))
    if (retries := _numbers(sheet, RETRIES)) is not None:
        found[RETRIES] = retries.cast(pl.Int64, strict=False)
    if (ungraded := _numbers(sheet, UNGRADED)) is not None:
        found[UNGRADED] = pl.when(ungraded > 0).then(True)
    if (unpriced := _is_unpriced(sheet, costs)) is not None:
        is_cached = trials[columns.CACHED].fill_null(False)
        found[columns.UNPRICED] = pl.when(unpriced & ~is_cached).then(True)
    if column := _first_of(sheet, (name for name in columns.ANSWER_FIELDS if name not in declared)):
        answers = cells.texts(sheet, column)
        found[ANSWER_HASH] = pl.when(answers.is_not_null()).then(answers.hash())
    return trials.with_columns(
        found.get(name, pl.lit(None, dtype)).alias(name)
        for name, dtype in (columns.OPTIONAL | {ANSWER_HASH: pl.UInt64()}).items()
        if name not in declared
    )


def with_same_answer(trials: pl.DataFrame) -> pl.DataFrame:
    """If nearly all of a run's trials gave one answer, flag those that did."""
    answers = trials[ANSWER_HASH].drop_nulls()
    if len(answers) < _FEWEST_ANSWERS:
        return trials
    # An answer that most trials share is also their median.
    usual = pl.col(ANSWER_HASH) == pl.lit(answers.sort()[len(answers) // 2], pl.UInt64)
    if trials.select(usual.mean()).item() < _NEARLY_ALL:
        return trials
    return trials.with_columns(pl.when(usual).then(True).alias(columns.SAME_ANSWER))


def _is_unpriced(sheet: Sheet, costs: Iterable[str]) -> pl.Series | None:
    """Whether each trial used tokens and yet cost 0. None if no trial cost 0."""
    free = [own == 0 for name in costs if (own := _numbers(sheet, name)) is not None]
    if not any(column.any() for column in free):
        return None
    names = (name for name in sheet.rows.columns if _counts_tokens(cells.fold(name)))
    used = [own > 0 for name in names if (own := _numbers(sheet, name)) is not None]
    return pl.select(pl.any_horizontal(free) & pl.any_horizontal(False, *used)).to_series()


def _counts_tokens(name: str) -> bool:
    return "token" in name and not any(word in name for word in ("max", "limit", "budget"))


def _first_of(sheet: Sheet, names: Iterable[str]) -> str | None:
    folded = {cells.fold(header): header for header in reversed(sheet.rows.columns)}
    return next((folded[key] for key in map(cells.fold, names) if key in folded), None)


def _numbers(sheet: Sheet, name: str) -> pl.Series | None:
    column = cells.find_column(sheet, name)
    values = cells.numbers(sheet, column) if column else None
    return None if values is None else values.fill_nan(None)
