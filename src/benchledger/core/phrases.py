"""Describes a result in words: what was measured, how it was estimated, and its verdict."""

import re
from collections.abc import Mapping

from benchledger.core.numbers import declared, plain, size, threshold
from benchledger.core.result import Result, slice_label
from benchledger.core.text import counted, some_of

_BESIDE_A_RIVAL = {"improved": "ahead", "regressed": "behind"}
_USUALLY_POOLED = re.compile(r"(?<![a-z])(wer|cer|(sacre)?bleu|f1)(?![a-z])", re.IGNORECASE)
_OVERRULED_BY = {
    "lost-to-correction": "after Holm's correction",
    "inside-floor": "within the noise floor",
    "lost-to-gaps": "because of unscored trials",
    "failed-confirmation": "on confirmation",
    "typical-item-opposed": "as the medians disagree",
    "typical-trial-opposed": "as the means disagree",
    "class-sets-differ": "as the classes differ",
}
"""For a caveat's code: why a result is inconclusive although its interval shows a change."""


def metric_name(result: Result) -> str:
    name = result.wording.metric or result.metric
    return name if result.summary == "mean" else f"{name} {result.summary}"


def arms(result: Result) -> str:
    """Name the arms by their labels, as `new against old`."""
    return " against ".join(map(result.wording.arm, reversed(result.arms)))


def subject(result: Result, *, with_metric: bool = True) -> str:
    """Describe what was measured, as `correct: new against old, where category=2`."""
    text = f"{metric_name(result)}: {arms(result)}" if with_metric else arms(result)
    if result.between:
        text += f", {slice_label(result.between[0])} minus {slice_label(result.between[1])}"
    return in_slice(text, result.slice, "where ")


def in_slice(text: str, tags: dict[str, str] | None, lead: str = "") -> str:
    """Add a slice's tags to a description, if there are any."""
    return f"{text}, {lead}{slice_label(tags)}" if tags else text


def estimate_note(result: Result) -> str | None:
    """Say how the estimate was computed, if a reader could not derive it from the arms' values."""
    if result.value is None:
        return None
    notes = []
    kind = "ratio" if result.scale == "relative" else "difference"
    if result.kind == "difference" and result.method == "hodges-lehmann":
        notes.append(f"the change is the median {kind} over all pairs of trials (Hodges-Lehmann)")
    elif result.kind == "difference" and (result.method or "").startswith("sign"):
        notes.append(f"the change is the median of the items' own {kind}s")
    is_repeated = any(tally.scored > result.n_items for tally in result.counts.values())
    if result.summary == "p50" and result.n_trials is None and is_repeated:
        notes.append("a p50 is the median of each item's geometric mean")
    if result.formula and not result.formula.startswith(f"{result.metric}("):
        notes.append(f"computed as {result.formula}")
    if _USUALLY_POOLED.search(result.metric) and result.summary == "mean" and not result.formula:
        notes.append("the mean over items, not the pooled figure of the whole set")
    return "; ".join(notes) or None


def average_qualifier(tag: str, weights: Mapping[str, float]) -> str:
    """Say which groups an average is over, and how they are weighted."""
    shares = (f"{name} {plain(100 * weight, digits=3)}%" for name, weight in weights.items())
    how = f"weighted {some_of(shares)}" if len(set(weights.values())) > 1 else "weighted equally"
    if tag == "dataset":
        return f"Only on these datasets, {how}."
    return f"The mean over {counted(len(weights), 'group')} by {tag}, {how}."


def verdict_word(result: Result, verdict: str | None = None) -> str | None:
    """Return the word for a verdict, by default the result's. A rival is `ahead` or `behind`."""
    word = verdict or result.verdict
    if word == "changed":
        return "rose" if (result.delta or 0) > 0 else "fell"
    return _BESIDE_A_RIVAL.get(word, word) if word and result.has_rival else word


def expected(result: Result, *, with_margin: bool = True) -> str:
    """Describe a claim's prediction, such as `improved` or `no worse than +100.0%`."""
    margin = result.margin if with_margin else None
    if margin is not None and result.expect == "no-worse":
        sign = "" if not margin else "-" if result.better == "higher" else "+"
        return f"no worse than {sign}{size(result, margin)}"
    if margin is not None and result.expect == "equivalent":
        return f"equivalent, within {size(result, margin)}"
    return (verdict_word(result, result.expect) or "").replace("-", " ")


def grounds(result: Result) -> str:
    """Give what follows a verdict: ` against chance (50.0%)`, or what overruled the interval."""
    origin = result.chance or 0
    text = "" if result.chance is None else f" against chance ({declared(result, origin)})"
    if result.verdict != "inconclusive" or result.low is None or result.high is None:
        return text
    reasons = (_OVERRULED_BY[each.code] for each in result.caveats if each.code in _OVERRULED_BY)
    reason = None if result.low <= origin <= result.high else next(reasons, None)
    return f"{text} {reason}" if reason else text


def verdict_text(result: Result) -> str:
    """Describe the verdict and whether any claim or contract held."""
    parts = [f"{word}{grounds(result)}"] if (word := verdict_word(result)) else []
    if result.uncorrected:
        parts.append("uncorrected")
    if result.verdict and result.direction_assumed:
        parts.append("direction assumed")
    if result.expect:
        expected = verdict_word(result, result.expect)
        parts.append(f"predicted {expected}: {_outcome(result.held, 'failed')}")
    for line in result.thresholds:
        outcome = _outcome(line.held, "missed") if line.applicable else "not applicable"
        kind = "target" if line.target else "contract"
        parts.append(f"{kind} {threshold(result, line)}: {outcome}")
    if not result.is_leading:
        parts.append(result.standing.replace("-", " "))
    return "; ".join(parts)


def _outcome(held: bool | None, otherwise: str) -> str:
    return "not judged" if held is None else "held" if held else otherwise
