"""What a column's name says: the kind of thing that it holds, which way is better, and its unit."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cache
from typing import Literal

from benchledger.core.units import SIZE, TIME, known_unit
from benchledger.trials.table import REPEAT_COLUMNS

Direction = Literal["higher", "lower"]


class Kind(Enum):
    SCORE = auto()
    """How well a trial did."""
    SPEED = auto()
    COST = auto()
    """What a trial took: time, money, memory, tokens."""
    SPREAD = auto()
    """How uncertain another number is."""
    LABEL = auto()
    """It names, configures or quotes something, and measures nothing."""
    UNKNOWN = auto()


@dataclass(frozen=True)
class Meaning:
    kind: Kind
    better: Direction | Literal["either"] | None = None
    """`either`: the name points both ways. None: it says nothing."""
    unit: str | None = None
    is_time: bool = False


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


ARMS = word_set(
    "arm variant system model model_name config configuration condition treatment method "
    "version agent provider preset approach strategy"
)
SYSTEMS = ARMS | word_set(
    "setup algorithm llm engine backend implementation library framework pipeline retriever "
    "solver policy checkpoint classifier architecture experiment"
)
"""What may name the thing under test. `ARMS` nearly always do."""
GROUPS = word_set(
    "group conversation conversation_id dataset suite category subject task benchmark split file"
)
REPEATS = frozenset(REPEAT_COLUMNS) | word_set("run rep iteration round seed")
STATISTICS = word_set("mean avg average median min max minimum maximum sum total count overall")
JUDGES = word_set("judge judges grader evaluator scorer verifier autoeval rater annotator critic")

_ITEMS = word_set(
    "item task question query sample instance example case problem test doc document prompt "
    "benchmark workload scenario name input key file"
)
_IDS = word_set("id uid uuid idx index sha hash key name no number")
_NOT_ITEMS = (
    REPEATS | ARMS | word_set("trace request response session job experiment user commit git")
)

_SHARES = word_set(
    "correct accuracy acc pass passed success successful resolved solved f1 em recall precision "
    "ndcg mrr auc auroc"
)
_OVERLAPS = word_set(
    "bleu sacrebleu bleurt rouge meteor chrf bertscore cider similarity overlap jaccard"
)
_QUALITIES = word_set(
    "reward match hit hits win won ok map rating quality correctness faithfulness faithful "
    "relevance relevancy relevant coverage groundedness grounded coherence fluency consistency "
    "helpfulness harmlessness completeness conciseness clarity factuality truthfulness adherence "
    "safety specificity iou miou dice psnr ssim r2 mcc kappa spearman pearson reciprocal elo "
    "correlation stars dcg"
)
_GRADES = word_set("score scores grade")
_MERITS = _SHARES | _OVERLAPS | _QUALITIES | _GRADES
_LOSSES = word_set(
    "loss wer cer ter eer perplexity ppl mse rmse rmsle mae mape smape brier nll logloss ece fid "
    "kid lpips crps bpb bpc fpr fnr regret distance divergence rank levenshtein xent"
)
_FAULTS = word_set(
    "error errors err fail failed failure failures wrong incorrect hallucination hallucinated "
    "hallucinations toxicity toxic miss misses violations timeouts false mistakes crashes defects "
    "bugs regressions vulnerabilities warnings faults collisions harmfulness maliciousness"
)
_LOSS_PHRASES = re.compile(
    r"(?:^|_)(?:noise_sensitivity|cross_entropy|neg(?:ative)?_log_likelihood|kl_div"
    r"|bits_per_(?:byte|char|character)|(?:timeout|crash|drop)_rate)(?:_|$)"
)
_NEGATIONS = word_set("not no non without free")
# These may turn any name round: `tokens_saved`, `attack_success`.
_REVERSALS = word_set(
    "saved saving savings reduction remaining left avoided fixed detected caught completed attack "
    "jailbreak injection"
)
_SPEEDS = word_set(
    "throughput speed speedup bandwidth qps rps tps fps sps iops flops gflops tflops mbps gbps hz "
    "goodput"
)
_TIMES = word_set(
    "latency duration time timing elapsed runtime walltime wallclock delay ttft tpot itl ttfb rtt "
    "e2el latencies durations timings jitter makespan"
)
_MONEY = word_set("cost costs price usd dollar dollars cents spend")
_SPEND = _MONEY | word_set(
    "tokens bytes memory mem rss vram ram kb mb gb kib mib gib calls steps turns retries allocs "
    "allocations cycles instructions energy joules watt watts kwh usage overhead slowdown"
)
# What a rate counts: `tokens_sec` is a speed, where `query_sec` is a time.
_COUNTED = word_set(
    "tokens tok toks ops op it its iter iters iterations req reqs requests queries samples items "
    "rows records docs images img frames steps words chars lines events msgs messages calls "
    "examples batches bytes kb mb gb kib mib gib"
)
_EACH = (
    _COUNTED
    | _ITEMS
    | word_set("token step call request image frame row word batch turn iteration")
)
_SPREADS = word_set(
    "std stdev stddev sd stderr sem se variance var deviation ci moe iqr mad cv rme sigma "
    "skewness kurtosis uncertainty pvalue"
)
_SPREAD_PHRASES = re.compile(
    r"(?:^|_)(?:(?:standard|std|score)_err(?:or)?|margin_of_error|confidence_interval|p_value"
    r"|(?:lower|upper)_bound|error_(?:bars?|margin)|plus_minus|ci\d+"
    r"|ci_(?:low|lower|lo|high|upper|hi))(?:_|$)"
)
_BOUNDS = word_set("error err range margin spread sd se lower upper low high lo hi ±")
_CENTRES = word_set("mean avg average median value")
_VERDICTS = word_set(
    "label verdict verdicts judgment judgments judgement judgements result outcome decision eval "
    "evaluation assessment"
)
_SECTIONS = word_set("train training eval val valid validation test dev metrics usage stats")
_QUOTES = word_set(
    "answer prediction predicted pred output response completion hypothesis reference truth text "
    "reason reasoning explanation rationale comment feedback note notes message"
)
_PREDICTED = word_set(
    "prediction predictions predicted pred preds forecast estimate estimated guess hat"
)
_TRUE = word_set("gold golden true truth ground gt actual observed expected target reference")
_RIGHT_OR_WRONG = word_set("correct pass passed success")
_ANY_ANSWER = word_set("answer output label labels class value y")
_TRAITS = word_set("category difficulty level year at type unit units version confidence weight")
_SETTINGS = word_set(
    "expected gold target limit max budget temperature threshold date timestamp started finished "
    "created"
)
_OWN = (
    REPEATS
    | GROUPS
    | ARMS
    | word_set("status reason cached item_hash fold shard k n row unnamed_0")
    | word_set("job pid port workers threads concurrency batch_size")
)
_EXIT_CODES = re.compile(
    r"(?:^|_)(?:(?:exit|return|ret|status|response|http)_?code|(?:exit|http)_?status)$|^rc$"
)
_OF_RETRIEVAL = re.compile(r"(?:[pr]|ap|rr)@\d+|ap|bpref|r_?prec", re.I)
_PERCENTILE = re.compile(r"p(?:50|75|9\d{1,3})")


def safe_column(header: str) -> str:
    """Fit for a result's id: `tokens/s` is `tokens_per_s`, and `eval/loss` is `eval.loss`."""
    first, *rest = header.split("/")
    for before, part in zip([first, *rest], rest, strict=False):
        is_path = folded(before) in _SECTIONS or "per" in words(part)
        divisor = words(part)[0]
        has_unit = any(known_unit(word) for word in (words(before)[-1], divisor))
        is_rate = (has_unit or divisor in _EACH | _MONEY) and meaning(part).kind is not Kind.SCORE
        first += f"{'_per_' if is_rate and not is_path else '.'}{part}"
    if re.fullmatch(r"\*|\^.*\$", first):
        first = f"({first})"  # polars would take it for a pattern of names.
    return first.translate(str.maketrans("[]=|", "()__"))


@cache
def words(header: str) -> tuple[str, ...]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])(?!B(?:\b|_))", " ", header)
    return tuple(re.findall(r"[^\W_]+", spaced.lower())) or (header,)


def folded(header: str) -> str:
    return "_".join(words(header))


def has_word(header: str, known: frozenset[str]) -> bool:
    return _any(words(header), known)


def item_rank(header: str) -> int | None:
    """How surely a header names items: 0 is the surest, and None is not at all."""
    *first, last = words(header)
    if not first:
        if last in ("item", "id", "qid"):
            return 0 if last == "item" else 1
        return 2 if last in _ITEMS else 4 if last in _IDS else None
    if last not in _IDS or first[-1] in _NOT_ITEMS or folded(header) == "item_hash":
        return None
    return 3 if first[-1] not in _ITEMS else 1 if last == "id" else 2


@cache
def meaning(header: str) -> Meaning:
    """In a nested name such as `scores.latency`, the last part speaks first."""
    said = words(header)
    if _any(said, _SPREADS - word_set("se sem var cv ci sd")) or said[-1] in _SPREADS:
        return Meaning(Kind.SPREAD, "lower")
    if _SPREAD_PHRASES.search(folded(header)):
        return Meaning(Kind.SPREAD, "lower")
    if _LOSS_PHRASES.search(folded(header)):
        return Meaning(Kind.SCORE, "lower")
    if _OF_RETRIEVAL.fullmatch(header):
        return Meaning(Kind.SCORE, "higher")
    found = as_measurement(header)
    is_judged = _any(said[:-1], JUDGES | word_set("eval llm"))
    if said[-1] in _VERDICTS and is_judged and not found.better:
        return Meaning(Kind.SCORE, "higher")
    return replace(found, kind=Kind.LABEL) if _is_label(header, found) else found


def as_measurement(header: str) -> Meaning:
    """What `max_latency` or `gold_match` means where it is measured, and no setting or key."""
    found = _measure(words(header.rpartition(".")[2] or header))
    if found.better is None:
        found = _measure(words(header))
    is_in_doubt = found.better and has_word(header, _REVERSALS) and found.kind is not Kind.SPEED
    return replace(found, better=None) if is_in_doubt else found


def is_bound(header: str, others: Iterable[str]) -> bool:
    """`error` beside `mean`, or `f1_upper` beside `f1`."""
    said = _without_units(header)
    subject = set(said) - _BOUNDS
    if len(said) - len(subject) != 1 or _BOUNDS.isdisjoint([said[0], said[-1]]):
        return False
    for other in others:
        theirs = set(_without_units(other))
        if subject and subject == theirs - _CENTRES and meaning(other).better:
            return True
        if not subject and theirs & _CENTRES and not theirs & _BOUNDS:
            return True
    return False


def is_bare_error(header: str) -> bool:
    """`rel_err`: as likely the uncertainty of a time beside it as a loss of its own."""
    return set(words(header)) - word_set("rel relative pct percent") in ({"err"}, {"error"})


def _without_units(header: str) -> list[str]:
    return [word for word in words(header) if not known_unit(word)]


def is_about_items(header: str) -> bool:
    """`user_input`, as against `retrieved_contexts`."""
    return words(header)[-1] in _ITEMS


def names_systems(header: str) -> bool:
    said = [word for word in words(header) if word not in ("name", "id", "type")]
    return bool(said) and said[-1] in SYSTEMS


def may_split_items(header: str) -> bool:
    """An item's rows that differ in it are of different arms or groups, rather than repeats."""
    said = [word for word in words(header) if word not in ("name", "type")]
    is_system = len(said) == 1 and said[0] in (SYSTEMS | {"mode"}) - {"experiment"}
    return is_system or folded(header) in ARMS | GROUPS


def is_label(header: str) -> bool:
    return meaning(header).kind is Kind.LABEL


def is_share(header: str) -> bool:
    return has_word(header, _SHARES) and meaning(header).kind is Kind.SCORE


def is_count(header: str) -> bool:
    """Of things that are neither good nor bad, such as `num_chunks`."""
    counts = word_set("num n count length len size iterations loops")
    return meaning(header).kind is Kind.UNKNOWN and has_word(header, counts)


def is_generic(header: str) -> bool:
    """`value` or `mean`: only a unit can say what it measures."""
    generic = STATISTICS | word_set("value score result measurement")
    return all(word in generic for word in words(header.rpartition(".")[2] or header))


def names_a_unit(header: str) -> bool:
    return words(header)[-1] in ("unit", "units")


def names_samples(header: str) -> bool:
    """Of a list: `timings` or `samples`, as against `tool_calls`."""
    lists = word_set("samples times values measurements runs")
    return meaning(header).is_time or words(header)[-1] in lists


def is_exit_code(header: str) -> bool:
    """Of a process or a request."""
    return _EXIT_CODES.search(folded(header)) is not None


def is_quotation(header: str) -> bool:
    """What a system or a judge wrote."""
    return words(header)[-1] in _QUOTES


def is_prediction(header: str) -> bool:
    is_answer = words(header)[-1] in ("answer", "output") and not has_word(
        header, _TRUE - {"actual"}
    )
    return is_answer or has_word(header, _PREDICTED)


def names_the_truth(header: str) -> bool:
    return has_word(header, _TRUE)


def is_bare_key(header: str) -> bool:
    """`expected` or `gold_answer`, and not `expected_steps`, which is about one measurement."""
    said = set(words(header))
    is_named_so = said <= _TRUE | _ANY_ANSWER | word_set("result solution correct option choice")
    return is_named_so and said != {"correct"} and not is_generic(header)


def is_key_to(header: str, prediction: str) -> bool:
    """`gold` to `prediction`, or `rating` to `predicted_rating`. Not to `prediction_accuracy`."""
    if has_word(header, _PREDICTED) or folded(header) in (folded(prediction), "value"):
        return False
    subject = set(words(header)) - _TRUE - _ANY_ANSWER
    predicted = set(words(prediction)) - _PREDICTED - _ANY_ANSWER - {"model", "actual"}
    if predicted & _RIGHT_OR_WRONG:
        return False
    is_a_grade = predicted <= _GRADES and "predicted" in words(prediction)
    return subject == predicted or (not subject and is_a_grade)


def may_be_verdict(header: str) -> bool:
    """`label` and `result` can as well be the answer key, so only their values can tell."""
    return words(header)[-1] in _VERDICTS | JUDGES or meaning(header).kind is Kind.SCORE


def is_only_a_measure(text: str) -> bool:
    """`miss_rate` or `Mean F1`, and not a task that has such a word, like `parse_time`."""
    known = _MERITS | _LOSSES | _FAULTS | _SPEEDS | _TIMES | _SPEND | _SPREADS | STATISTICS
    filler = word_set("rate at per k exact macro micro weighted context answer top")
    rest = [w for w in words(text) if not (w in filler or w.isdigit() or known_unit(w))]
    return bool(rest) and all(_any([w], known) or _PERCENTILE.fullmatch(w) for w in rest)


def is_overlap(header: str) -> bool:
    return has_word(header, _OVERLAPS)


def is_stand_in(header: str) -> bool:
    """Word overlap, often as F1, says less than a verdict does. So does one step's score."""
    steps = word_set("cache format json schema retrieval retrieved rerank tool tools num")
    return has_word(header, _OVERLAPS | steps | {"f1"})


def precedence(header: str, others: Sequence[str]) -> int:
    """Among scores, the least leads. A stand-in follows a verdict."""
    verdicts = JUDGES | word_set("llm correct accuracy acc")
    is_outranked = is_stand_in(header) and any(has_word(other, verdicts) for other in others)
    return 2 if is_overlap(header) else int(is_outranked and not has_word(header, verdicts))


def _is_label(header: str, found: Meaning) -> bool:
    said, name = words(header), folded(header)
    if name in _OWN or item_rank(header) is not None or said[-1] in _IDS | _TRAITS:
        return True
    if name in ("start", "end", "start_time", "end_time") or is_exit_code(header):
        return True
    if said[-2:-1] == ("timeout",) and known_unit(said[-1]):
        return True
    if _any(said, _SETTINGS) and not _any(said, word_set("calibration rank rss")):
        return True
    return found.better is None and said[-1] in _QUOTES | word_set("label")


def _measure(said: Sequence[str]) -> Meaning:
    above, below = _as_ratio(said)
    top = _quantity(above)
    if not below:
        return top
    is_per_time = _is_time_unit(below[0])
    if top.is_time or not (is_per_time or below[0] in _MONEY | word_set("watt joule")):
        return top
    if _any(above, _FAULTS | _MONEY):
        return Meaning(top.kind, "lower")
    return Meaning(Kind.COST if top.kind is Kind.COST else Kind.SPEED, "higher")


def _as_ratio(said: Sequence[str]) -> tuple[Sequence[str], Sequence[str]]:
    """The words above and below the line, whether or not a `per` is written."""
    if "per" in said[1:-1]:
        at = said.index("per", 1)
        # In `time_per_step_ms`, the unit is the time's.
        unit = said[-1:] if len(said) > at + 2 and known_unit(said[-1]) else ()
        above = ("bytes",) if said[:at] == ("b",) else said[:at]
        return (*above, *unit), said[at + 1 :]
    for at in range(1, len(said)):
        is_speed = said[at - 1] in _COUNTED and said[at] in ("s", "sec", "second")
        is_speed |= len(said) == 2 and said[0] == "ops" and _is_time_unit(said[1])
        if is_speed and not _any(said, _TIMES):
            return said[:at], said[at:]
    if len(said) > 1 and _is_time_unit(said[-2]) and said[-1] in _EACH:
        return ("time", *said[:-1]), said[-1:]
    return said, ()


def _quantity(said: Sequence[str]) -> Meaning:
    named = [w for w in said if w not in STATISTICS and not _PERCENTILE.fullmatch(w)] or [*said]
    last = named[-1]
    unit = known_unit(last) if last not in ("b", "h", "min") else None
    if named[-2:] == ["speed", "s"]:
        return Meaning(Kind.SPEED, "either")  # In seconds, or per second.
    if named[-2:] == ["on", "time"]:
        return Meaning(Kind.UNKNOWN)  # Punctual, or switched on for so long.
    if _any(said, _SPEEDS) and last != "ms":
        return Meaning(Kind.SPEED, "higher")
    if unit and unit.measures == TIME:
        return Meaning(Kind.COST, "lower", unit.symbol, is_time=True)
    if unit and unit.measures == SIZE:
        return Meaning(Kind.COST, "lower", unit.symbol)
    if last in _TIMES or last in _SPEND:
        symbol = {"usd": "USD", "tokens": "tokens"}.get(last)
        return Meaning(Kind.COST, "lower", symbol, is_time=last in _TIMES)
    if better := _direction_of_score(said):
        return Meaning(Kind.SCORE, better)
    if _any(said, _SPEND | word_set("token")):
        return Meaning(Kind.COST, "lower")
    if (_any(said, _TIMES) and last != "rate") or any(map(_PERCENTILE.fullmatch, said)):
        return Meaning(Kind.COST, "lower", is_time=True)
    return Meaning(Kind.UNKNOWN)


def _direction_of_score(said: Sequence[str]) -> Direction | Literal["either"] | None:
    merit, fault, loss = (_any(said, known) for known in (_MERITS, _FAULTS, _LOSSES))
    if "reciprocal" in said or "correlation" in said:
        return "higher"
    if loss and not _any(said, _MERITS - _GRADES):
        return "lower"
    if not (merit or fault or loss):
        return "lower" if "not" in said else None
    is_graded_cost = said[-1] in _GRADES and _any(said, _TIMES | _MONEY)
    if (merit and (fault or loss)) or is_graded_cost or _any(said, _NEGATIONS):
        return "either"
    return "higher" if merit else "lower"


def _is_time_unit(word: str) -> bool:
    unit = known_unit(word)
    return unit is not None and unit.measures == TIME


def _any(said: Sequence[str], known: frozenset[str]) -> bool:
    """`rouge1` and `ndcg10` are `rouge` and `ndcg`."""
    return any(word in known or word.rstrip("0123456789") in known for word in said)
