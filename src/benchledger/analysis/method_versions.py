"""Versions of the statistical methods, and how recorded results may differ from today's."""

import math
from collections.abc import Callable, Collection

from benchledger.core import numbers
from benchledger.core.result import Result
from benchledger.core.rule_ids import RuleId
from benchledger.core.units import NANOSECONDS
from benchledger.ledger.records import Analysis

Excuse = Callable[[Result | None, Result | None], Collection[str]]
"""Given a result as recorded and as it is today: the fields that a change of methods explains.

Where one side is absent, `id` explains that.
"""


def _uncorrected_harms(old: Result | None, new: Result | None) -> Collection[str]:
    """Holm's correction no longer hides a harm."""
    was_hidden = old is not None and old.verdict in ("inconclusive", "equivalent")
    if not (was_hidden and new and new.uncorrected):
        return ()
    return ("verdict", "held") if new.expect == "inconclusive" else ("verdict",)


def _slices_of_workloads(old: Result | None, new: Result | None) -> Collection[str]:
    """`slices` used to be ignored where the items are workloads."""
    is_added = old is None and new is not None and new.standing == "exploratory"
    return ("id",) if is_added and new and _is_of_a_workload(new) else ()


def _is_of_a_workload(result: Result) -> bool:
    return result.n_trials is not None or "item" in (result.slice or {})


def _uneven_skips(old: Result | None, new: Result | None) -> Collection[str]:
    """Skips used to face the least favourable filling only where the metric had a range."""
    if old is None or new is None or new.verdict not in ("inconclusive", "equivalent"):
        return ()
    is_unbounded = new.range is None or new.summary != "mean"
    has_skips = any(counts.skipped for counts in new.counts.values())
    return ("verdict", "held") if is_unbounded and has_skips and not new.held else ()


def _gains_of_guardrails(old: Result | None, new: Result | None) -> Collection[str]:
    """A gain that a `no-worse` claim did not predict is now corrected like any comparison."""
    if old is None or new is None or new.expect != "no-worse":
        return ()
    was_shown = old.verdict in ("improved", "equivalent")
    return ("verdict",) if was_shown and new.verdict in ("equivalent", "inconclusive") else ()


def _uncorrected_guardrails(old: Result | None, new: Result | None) -> Collection[str]:
    """Plans of release 0.1 kept `no-worse` claims in Holm's family, which is now smaller."""
    if old is None or new is None or None in (new.expect, old.p_adjusted, new.p_adjusted):
        return ()
    return () if _same(old, new, "p_adjusted") else ("verdict", "held")


def _family_of_the_main_metric(old: Result | None, new: Result | None) -> Collection[str]:
    """Without claims, the main metric no longer shares Holm's correction with the others."""
    if old is None or new is None or not old.standing == new.standing == "overall":
        return ()
    was_corrected = any(caveat.rule == RuleId.VERDICT for caveat in old.caveats)
    is_stronger = old.verdict in ("inconclusive", "equivalent") and new.verdict != "inconclusive"
    return ("verdict",) if was_corrected and is_stronger and not new.uncorrected else ()


def _where_that_differs(old: Result | None, new: Result | None) -> Collection[str]:
    """A `where` that selects other items in each arm used to give a difference."""
    is_refused = old and new and any(caveat.code == "where-differs" for caveat in new.caveats)
    return (*_NUMBERS, "n_items", "noise_floor_basis", "verdict", "held") if is_refused else ()


def _one_value_a_run(old: Result | None, new: Result | None) -> Collection[str]:
    """A workload's runs that each gave one and the same value used to count as exact."""
    was_exact = old and new and old.method == "exact" != new.method
    changed = ("delta", "low", "high", "p", "noise_floor", "noise_floor_basis", "verdict", "held")
    return changed if was_exact else ()


def _more_units_of_time(old: Result | None, new: Result | None) -> Collection[str]:
    """A unit such as `hours` or `microseconds` did not make a metric a timing, as `h` did."""
    if old is None or new is None or new.unit not in NANOSECONDS:
        return ()
    is_now_timed = old.summary == "mean" and (old.summary, old.method) != (new.summary, new.method)
    was_known = new.unit in "ns us µs μs ms s sec seconds milliseconds min minutes h".split()  # noqa: SIM905
    changed = (*_NUMBERS, "noise_floor_basis", "verdict", "held")
    return changed if is_now_timed and not was_known else ()


def _levels_within_their_range(old: Result | None, new: Result | None) -> Collection[str]:
    """The interval of a percentage, or of a percentile with a range, used to pass its ends."""
    if old is None or new is None or new.kind != "level" or old.low is None or old.high is None:
        return ()
    least, most = new.range or (0, 100)
    cut = {"low": old.low < least == new.low, "high": old.high > most == new.high}
    return [field for field, is_cut in cut.items() if is_cut]


CHANGES_OF_METHODS: dict[int, tuple[Excuse, ...]] = {
    2: (_uncorrected_harms, _slices_of_workloads, _uneven_skips, _gains_of_guardrails),
    3: (
        _uncorrected_guardrails,
        _family_of_the_main_metric,
        _where_that_differs,
        _one_value_a_run,
        _levels_within_their_range,
        _more_units_of_time,
    ),
}
"""The changes that each version made. Keep each narrow, since `bench verify` excuses them."""

METHODS = max(CHANGES_OF_METHODS, default=1)

Disagreements = list[tuple[Result | None, Result | None]]

_NUMBERS = ("baseline_value", "arm_value", "delta", "low", "high", "p", "noise_floor")
_LABELS = ("n_items", "noise_floor_basis", "verdict", "held", "fingerprint", "model")


def disagreements(recorded: Analysis, today: Analysis) -> Disagreements:
    """Pair each recorded result with today's, where the two disagree."""
    before = {result.id: result for result in recorded.results}
    after = {result.id: result for result in today.results if result.standing != "post-hoc"}
    pairs = ((before.get(name), after.get(name)) for name in before | after)
    return [(old, new) for old, new in pairs if not (old and new and _agree(old, new))]


def is_change_of_methods(recorded_with: int, old: Result | None, new: Result | None) -> bool:
    """Tell whether later changes of method explain every field in which the two differ."""
    excused = {
        field
        for version, excuses in CHANGES_OF_METHODS.items()
        for excuse in (excuses if version > recorded_with else ())
        for field in excuse(old, new)
    }
    if old is None or new is None:
        return "id" in excused
    return all(field in excused or _same(old, new, field) for field in (*_LABELS, *_NUMBERS))


def disagreement_text(old: Result | None, new: Result | None) -> str:
    def told(result: Result | None) -> str:
        if result is None:
            return "no result"
        differing = (name for name in _LABELS if old and new and not _same(old, new, name))
        labels = "".join(f", {name} {getattr(result, name)}" for name in differing)
        return f"{numbers.value_with_interval(result)}{labels}"

    name = next(result.id for result in (old, new) if result)
    return f"{name} was recorded as {told(old)}, and its rows now give {told(new)}"


def _agree(old: Result, new: Result) -> bool:
    return all(_same(old, new, name) for name in (*_LABELS, *_NUMBERS))


def _same(old: Result, new: Result, field: str) -> bool:
    """Compare a field, allowing for last digits that differ between processors and libraries."""
    first, second = getattr(old, field), getattr(new, field)
    if isinstance(first, float) and isinstance(second, float):
        return math.isclose(first, second, rel_tol=1e-7, abs_tol=1e-12)
    return bool(first == second)
