"""A round to its results: the one analysis behind `compare`, `import` and `run`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import groupby

from benchledger.analysis.aligned import AlignedRound, Tags
from benchledger.analysis.calibration import Calibration
from benchledger.analysis.caveats import counting, freshness, meaning, stillness, variables
from benchledger.analysis.caveats.seating import seating_caveats
from benchledger.analysis.caveats.stillness import check_drift
from benchledger.analysis.caveats.suspects import Suspects
from benchledger.analysis.conclusions import Criteria, margin_of
from benchledger.analysis.confirming import replayed
from benchledger.analysis.correction import correct
from benchledger.analysis.derivations import with_hindsight
from benchledger.analysis.drafts import DraftResult, bare_result, finished
from benchledger.analysis.errata import beside_the_uncorrected, with_errata
from benchledger.analysis.estimators.measure import Measure
from benchledger.analysis.fingerprint import fingerprint
from benchledger.analysis.gaps import Gaps, alternative
from benchledger.analysis.method_versions import METHODS
from benchledger.analysis.questions import Question, lead_questions, questions
from benchledger.analysis.ranks import rank_arms
from benchledger.analysis.rows import QuestionRows, RoundRows
from benchledger.analysis.top_ups import beside_the_first_answers, note_earlier_looks
from benchledger.analysis.unused_keys import unused_keys
from benchledger.core.notices import caveat
from benchledger.core.result import Caveat
from benchledger.core.rule_ids import RuleId
from benchledger.ledger.records import AddedTag, Analysis, RunScore
from benchledger.ledger.round import Round
from benchledger.trials.columns import ITEM, item_set_hash

_ABOUT_THE_ARMS = (
    stillness.state_caveats,
    stillness.order_caveats,
    variables.variable_caveats,
    variables.reference_caveats,
    freshness.freshness_caveats,
    counting.absence_caveats,
    counting.skip_caveats,
)


def analyse(
    round_: Round, added_tags: Sequence[AddedTag] = (), *, item_set: str | None = None
) -> Analysis:
    """Compute all results of a round. Pass `item_set`, the hash of its items, if it is known."""
    plan, analysis = round_.plan, _corrected(round_, added_tags, item_set)
    results = analysis.results
    if plan.top_up:
        results = beside_the_first_answers(
            round_, results, lambda r: _corrected(r, added_tags).results
        )
    if plan.derived_from or plan.top_up:
        results = tuple(with_hindsight(plan, result) for result in results)
    return analysis.model_copy(update={"results": results})


def _corrected(
    round_: Round, added_tags: Sequence[AddedTag], item_set: str | None = None
) -> Analysis:
    """Analyse the round as its errata leave it, with the results without them alongside."""
    analysis = _of_its_rows(round_, added_tags, item_set)
    if not round_.plan.errata:
        return analysis
    corrected = with_errata(round_)
    counted = analysis if corrected is round_ else _of_its_rows(corrected, added_tags)
    results = beside_the_uncorrected(round_.plan, counted.results, analysis.results)
    return counted.model_copy(update={"results": results, "item_set": analysis.item_set})


def _of_its_rows(
    round_: Round, added_tags: Sequence[AddedTag], item_set: str | None = None
) -> Analysis:
    aligned = AlignedRound(round_)
    round_rows = RoundRows(aligned, Tags(aligned, added_tags))
    item_set = item_set or item_set_hash(round_.items)
    measured_on = fingerprint(round_.plan, item_set, [run.record for run in round_.runs])
    asked = questions(aligned, round_rows.tags)
    calibration = Calibration(round_rows, asked)

    def draft_of(question: Question) -> DraftResult:
        factors = calibration.factors_in_use(question.metric)
        return _draft(QuestionRows(round_rows, question, factors), measured_on)

    drafts = [draft_of(question) for question in asked]
    drafts += map(draft_of, lead_questions(aligned.experiment, [a.numbers for a in drafts]))
    correct(drafts, round_.plan.top_up)
    _add_round_caveats(aligned, drafts)
    check_drift(drafts, aligned.experiment.control)
    suspects = Suspects(round_rows)
    for draft in drafts:
        draft.caveats += counting.gap_caveats(draft.rows)
        draft.caveats += suspects.caveats(draft, calibration.factors_in_use(draft.question.metric))
        draft.caveats += seating_caveats(draft)
        meaning.note_measurement(draft)
        meaning.note_sample(draft)
        meaning.note_stop(draft)
        meaning.note_headlines(draft)
        calibration.explain(draft)
    note_earlier_looks(drafts, round_)
    rank_arms(drafts, aligned.experiment)
    results = tuple(map(finished, _measured_workloads_first(drafts)))
    if round_.plan.confirms:
        results = replayed(round_, results, lambda r: _of_its_rows(r, added_tags, item_set).results)
    return Analysis(
        methods=METHODS,
        fingerprint=measured_on,
        item_set=item_set,
        run_scores=_run_scores(round_rows, drafts),
        results=results,
        notes=tuple(unused_keys(aligned, round_rows.tags, results)),
    )


def _measured_workloads_first(drafts: Sequence[DraftResult]) -> Iterator[DraftResult]:
    """Put unmeasured workloads last, since the first result is the round's headline."""

    def family(draft: DraftResult) -> object:
        question = draft.question
        if ITEM not in question.where:
            return question
        return question.metric, question.arms, question.standing, question.claim

    for _, workloads in groupby(drafts, family):
        yield from sorted(workloads, key=lambda draft: draft.measure.estimate is None)


def _draft(rows: QuestionRows, measured_on: str) -> DraftResult:
    question, measure, metric = rows.question, rows.measured, rows.metric
    declared = (question.claim and question.claim.margin) or metric.margin
    # The second slice of a ratio is itself a ratio, which no margin in a unit is a share of.
    is_ratio_of_ratios = measure.in_logs and question.between and question.baseline
    is_usable = not question.is_level and (isinstance(declared, str) or not is_ratio_of_ratios)
    margin = margin_of(declared, measure) if is_usable else None
    criteria = Criteria(
        metric.direction == "higher" if metric.direction else None, margin, rows.chance
    )
    draft = DraftResult(rows, bare_result(rows, measured_on, margin), criteria)
    gaps = Gaps(rows)
    if rows.has_verdict:
        draft.supported, draft.caveats = gaps.test(criteria.supported(measure), criteria)
        if declared and margin is None and measure.estimate and not question.is_level:
            draft.caveats.append(margin_needs_percent(declared))
        if criteria.supported(measure) != criteria.supported(replace(measure, mean_gap=None)):
            draft.caveats.append(means_outside_margin())
    is_loss = bool(draft.numbers.delta) and not criteria.is_gain(draft.numbers.delta or 0.0)
    claims_no_loss = draft.numbers.expect == "no-worse"
    draft.alternatives += gaps.alternatives(against_arm=claims_no_loss or not is_loss)
    draft.alternatives += alternative("score", Measure(estimate=measure.score_interval), False)
    return draft


@caveat(RuleId.VERDICT, "warn", public=True)
def margin_needs_percent(margin: float | str) -> str:
    return f"The margin of {margin:g} cannot be put as a ratio: write it with `%`."


@caveat(RuleId.VERDICT, public=True)
def means_outside_margin() -> str:
    return "The typical trial is within the margin, but the arms' means are not."


def _add_round_caveats(aligned: AlignedRound, drafts: Sequence[DraftResult]) -> None:
    @cache
    def about(arms: tuple[str, ...]) -> tuple[bool, list[Caveat]]:
        caveats = [found for find in _ABOUT_THE_ARMS for found in find(aligned, arms)]
        invalid = stillness.has_moved(aligned, arms) or variables.is_confounded(aligned, arms)
        return invalid, caveats

    guards, constant = list(meaning.guard_caveats(drafts)), dict(meaning.constant_metrics(aligned))
    for draft in drafts:
        question = draft.question
        draft.is_invalid, caveats = about(question.arms)
        draft.caveats = [*caveats, *draft.caveats]
        if draft.rows.metric.guard is None or draft.rows.metric.direction:
            draft.caveats += [found for arm, found in guards if arm in question.arms]
            draft.caveats += [constant[question.metric]] if question.metric in constant else []


def _run_scores(round_rows: RoundRows, drafts: Sequence[DraftResult]) -> tuple[RunScore, ...]:
    """Give each run's own level of each metric. A round of several workloads has none."""
    aligned = round_rows.aligned
    levels = {
        (draft.question.metric, draft.question.arm): draft
        for draft in drafts
        if draft.question.is_level and not draft.question.where
    }
    scores = []
    for record in (run.record for run in aligned.round.runs):
        positions = [run.record.position for run in aligned.runs_of(record.arm)]
        values: dict[str, float | None] = dict.fromkeys(aligned.experiment.metrics)
        for metric in values if record.position in positions else ():
            if level := levels.get((metric, record.arm)):
                index, is_only = positions.index(record.position), len(positions) == 1
                own = (
                    level.numbers.arm_value if is_only else level.rows.run_value(record.arm, index)
                )
                values[metric] = own
        scores.append(RunScore(position=record.position, arm=record.arm, values=values))
    return tuple(scores)
