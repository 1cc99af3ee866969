"""An outcome as sections: one screen with the answer, or everything."""

from collections.abc import Iterator, Sequence

from benchledger.analysis.ranking import HOW_TO_READ, main_rankings
from benchledger.core import numbers
from benchledger.core.hashing import short
from benchledger.core.notices import Note
from benchledger.core.reading import in_brief
from benchledger.core.result import UNKNOWN_MODEL, Result, main_result, slice_label
from benchledger.core.rule_ids import RuleId
from benchledger.core.text import some_of
from benchledger.importer.commands import other_reading
from benchledger.report.audit import audit_sections
from benchledger.report.caveats import Footnotes, fitting
from benchledger.report.changes import since_section
from benchledger.report.layout import Line, Section, Table, height
from benchledger.report.outcome import Outcome
from benchledger.report.tables import (
    confusion_section,
    curves_section,
    factors_section,
    main_slices,
    matrix_section,
    pass_rate_lines,
    ranking_section,
    results_table,
    slice_sections,
)

_SCREEN = 24
_ROOM_UNDER_LONG_TABLES = 8
_MOST_SLICES = 12
_MOST_IN_FULL = 3
_MOST_UNDER_A_RANKING = 8
_ROOM_FOR_ITEM_NAMES = 32
_ALTERNATIVES = {
    "errors-fail": "errors as failures",
    "without-errata": "without errata",
    "errors-exclude": "errors left out",
    "least-favourable": "gaps filled least favourably",
    "score": "by the score interval",
    "calibrated": "calibrated",
    "raw": "as estimated",
}


def screen_sections(outcome: Outcome) -> list[Section]:
    """The verdict, what limits it and the next command. Only long tables outgrow the screen."""
    sections = _screen(outcome, audit_table=True)
    if height(*sections) > _SCREEN and any(result.audit for result in outcome.results):
        return _screen(outcome, audit_table=False)
    return sections


def _screen(outcome: Outcome, *, audit_table: bool) -> list[Section]:
    every = Footnotes()
    since = since_section(outcome.since, main_result(outcome.results))
    remarks = [note for note in outcome.notes if note not in outcome.alerts]
    next_step = Section("", [*_reading(outcome), _next_step(outcome, left_out=10)])
    fixed = _with_content(*_answer(outcome, every, audit_table), since, next_step)
    if (room := _SCREEN - height(*fixed) - 1) < 0:
        room = _ROOM_UNDER_LONG_TABLES
    caveats, notes = fitting(every.met, remarks, outcome.results[0], room)
    footnotes = Footnotes(caveats)
    answer = _answer(outcome, footnotes, audit_table)
    left_out = len(every.met) - len(caveats) + len(remarks) - len(notes)
    limits = Section("", [*footnotes.lines(), *map(Line, notes)])
    return _with_content(
        *answer, limits, since, Section("", [*_reading(outcome), _next_step(outcome, left_out)])
    )


def outcome_sections(outcome: Outcome) -> list[Section]:
    """For `--all`, and for Markdown, which folds the detail away."""
    notes = Footnotes()
    differences, levels = _headline(outcome, "difference"), _headline(outcome, "level")
    is_few = len(differences) <= _MOST_IN_FULL
    in_full = [result for result in differences if is_few or result.standing == "claim"]
    in_full = in_full if len(in_full) <= 2 * _MOST_IN_FULL else []
    rest = [result for result in differences if result not in in_full]
    return _with_content(
        _title(outcome),
        *(ranking_section(ranking, notes) for ranking in main_rankings(outcome.results)),
        Section("", [Line(HOW_TO_READ)] if main_rankings(outcome.results) else []),
        *(_difference(result, outcome, notes, in_full=True) for result in in_full),
        Section(
            "Other differences" if in_full else "Differences",
            [*results_table(rest, notes, in_full=True), *_estimate_notes(rest)],
        ),
        Section(
            "Levels",
            [
                *results_table(levels, notes, in_full=True),
                *_estimate_notes(levels),
                *pass_rate_lines(levels),
            ],
            secondary=bool(differences),
        ),
        confusion_section(levels),
        *audit_sections(outcome.results),
        factors_section(outcome.factors),
        *([matrix_section(outcome.matrix, notes)] if outcome.matrix else []),
        *(curves_section(drawn, outcome, notes) for drawn in outcome.curves),
        *slice_sections(outcome, notes),
        Section("Trials", list(_trials(outcome, levels)), secondary=True),
        Section("Caveats", [*notes.lines()]),
        Section(
            "Notes",
            [
                *_reading(outcome),
                *(Line(note) for note in outcome.notes if note not in outcome.alerts),
            ],
            secondary=True,
        ),
        since_section(outcome.since, main_result(outcome.results)),
    )


def _answer(outcome: Outcome, notes: Footnotes, audit_table: bool) -> list[Section]:
    """The main difference in words, unless it is one of a set; whatever else there is in tables."""
    differences, levels = _headline(outcome, "difference"), _headline(outcome, "level")
    main = outcome.results[0]
    rankings = main_rankings(outcome.results)
    rankings = rankings if len(rankings) <= _MOST_IN_FULL else []
    has_matrix = outcome.matrix and (not rankings or len(outcome.matrix.columns) > 1)
    peers = (r for r in differences[1:] if (r.metric, r.standing) == (main.metric, main.standing))
    leading = [] if any(peers) else differences[:1]
    rest = differences[len(leading) :]
    if rankings and len(rest) > _MOST_UNDER_A_RANKING:
        rest = [result for result in rest if result.standing == "claim"]
    if differences:
        levels = [result for result in levels if result.thresholds or result.chance is not None]
    slices = main_slices(outcome)

    def table(rows: Sequence[Result]) -> Section:
        # How a side metric was estimated matters little while it shows nothing.
        telling = [r for r in rows if r.metric == main.metric or r.verdict != "inconclusive"]
        lines = _estimate_notes(telling, leading)
        return Section("", [*results_table(rows, notes, in_full=False), *lines])

    # Where nothing was predicted, a contract is the question, and a ranking only its setting.
    is_contract_first = bool(rankings and differences) and main.standing != "claim"
    return _with_content(
        _title(outcome),
        table(levels if is_contract_first else []),
        *(ranking_section(ranking, notes) for ranking in rankings),
        *(_difference(result, outcome, notes, in_full=False) for result in leading),
        table(rest),
        table([] if is_contract_first else levels),
        *audit_sections(outcome.results, in_full=audit_table),
        factors_section(outcome.factors),
        *([matrix_section(outcome.matrix, notes)] if outcome.matrix and has_matrix else []),
        *(curves_section(c, outcome, notes) for c in outcome.curves if c.metric == main.metric),
        Section(
            f"Slices (exploratory{_first_of(len(slices), _MOST_SLICES)})",
            results_table(slices[:_MOST_SLICES], notes, in_full=False, by_slice=True),
        ),
    )


def _reading(outcome: Outcome) -> list[Line]:
    return [Line(in_brief(outcome.reading))] if outcome.reading else []


def _first_of(total: int, shown: int) -> str:
    return f"; the first {shown} of {total:,}" if total > shown else ""


def _headline(outcome: Outcome, kind: str) -> list[Result]:
    return [r for r in outcome.results if r.is_leading and r.kind == kind]


def _with_content(*sections: Section) -> list[Section]:
    return [section for section in sections if section.parts]


def _alert(alert: str) -> list[Line]:
    if (said := Note.of(alert)).code != other_reading.code:
        return [Line(alert, "Check:", "warn")]
    command = Line(said.fields["command"], nested=True, is_command=True)
    return [Line(f"{said.fields['condition']}:", "Check:", "warn"), command]


def _title(outcome: Outcome) -> Section:
    lines: list[Line | Table] = [line for alert in outcome.alerts for line in _alert(alert)]
    if outcome.withdrawn:
        lines.append(Line(outcome.withdrawn, "Withdrawn:", "block"))
    if outcome.question:
        lines.append(Line(outcome.question))
    headline = (r for r in outcome.results if r.is_leading)
    qualifiers = dict.fromkeys(result.qualifier for result in headline if result.qualifier)
    whole = (text for text in qualifiers if sum(text in other for other in qualifiers) == 1)
    lines += [Line(text, "Qualifier:") for text in whole]
    if outcome.looks:
        lines.append(Line(f"{outcome.looks}.", "Holdout:"))
    if not outcome.round:
        return Section("", lines)
    models = dict.fromkeys(r.named_model for r in outcome.results if r.kind == "level")
    judge = next((f", judge {r.judge}" for r in outcome.results if r.judge), "")
    named = ", ".join(models) or UNKNOWN_MODEL
    spent = f" It spent {outcome.spent_text}." if outcome.spent_text else ""
    lines.append(Line(f"Model {named}{judge}, fingerprint {short(outcome.fingerprint)}.{spent}"))
    return Section(outcome.round, lines)


def _difference(result: Result, outcome: Outcome, notes: Footnotes, *, in_full: bool) -> Section:
    name = numbers.subject(result)
    figures = f"{numbers.arm_values(result)}: {numbers.value_with_interval(result)}"
    assumed = " (assumed)" * result.direction_assumed
    better = f", {result.better} is better{assumed}" if result.better else ""
    text = f"{figures}{better} {notes.marks(result)}"
    verdict = f"{numbers.verdict_word(result)}{numbers.grounds(result)}"
    verdict += ", uncorrected" if result.uncorrected else ""
    lines: list[Line | Table] = [Line(text, f"{verdict}:", result.verdict)]
    if result.expect:
        margin = numbers.change(result, result.margin, signed=False)
        within = f" within {margin}" if result.expect in ("equivalent", "no-worse") else ""
        label = "held" if result.held else "failed"
        expected = numbers.verdict_word(result, result.expect)
        lines.append(Line(f"the prediction was {expected}{within}", f"{label}:", label))
    if result.value is not None:
        details = [
            _sample(result),
            numbers.estimate_note(result),
            _flips(result, outcome),
            *(_alternatives(result) if in_full else ()),
            _resolution(result),
        ]
        lines += map(Line, filter(None, details))
    return Section(name if "/" in result.id else f"{result.id} ({name})", lines)


def _sample(result: Result) -> str:
    floor = f"noise floor {numbers.floor(result)}"
    if result.noise_floor is not None and 0 < len(result.replicated) < len(result.arms):
        floor = f"{floor[:-1]}; only {result.replicated[0]} was rerun)"
    p = [] if result.p is None or result.method == "exact" else [f"p {numbers.p_value(result.p)}"]
    return ", ".join([numbers.sample(result), *p, floor])


def _flips(result: Result, outcome: Outcome) -> str:
    """A score is gained or lost on an item. A cost or a time is only lower or higher."""
    if not result.flips:
        return ""
    words = ("higher on", "lower on") if result.better == "higher" else ("lower on", "higher on")
    if result.range and result.better == "higher":
        words = ("gained", "lost")
    parts = []
    for word, count, gained in (
        (words[0], result.flips.gained, True),
        (words[1], result.flips.lost, False),
    ):
        items = [flip.item for flip in outcome.flipped.get(result.id, ()) if flip.gained == gained]
        names = [
            n
            for i, n in enumerate(items[:5])
            if len(", ".join(items[: i + 1])) <= _ROOM_FOR_ITEM_NAMES
        ]
        listed = ", ".join([*names, "..."] if count > len(names) else names)
        if count:
            parts.append(f"{word} {count:,}: {listed}" if names else f"{word} {count:,}")
    return "; ".join(parts)


def _alternatives(result: Result) -> Iterator[str]:
    for other in result.alternatives:
        limits = numbers.limits(result, other.low, other.high)
        yield f"{_ALTERNATIVES[other.name]}: {numbers.amount(result, other.value)} {limits}"


def _resolution(result: Result) -> str:
    if result.verdict != "inconclusive" or not result.resolvable:
        return ""
    text = f"this round could resolve {numbers.change(result, result.resolvable, signed=False)}"
    needed = f"; a change of this size needs about {result.items_needed or 0:,} items"
    return text + needed * bool(result.items_needed)


def _estimate_notes(results: Sequence[Result], said: Sequence[Result] = ()) -> Iterator[Line]:
    metrics: dict[str, dict[str, None]] = {}
    for result in results:
        if note := numbers.estimate_note(result):
            metrics.setdefault(note, {})[result.wording.metric or result.metric] = None
    for note, names in metrics.items():
        is_said = note in map(numbers.estimate_note, said)
        yield Line("estimated as above" if is_said else note, f"{some_of(names, 3)}:")


def _next_step(outcome: Outcome, left_out: int) -> Line:
    more = f"`--all` adds {numbers.counted(left_out, 'note')}" if left_out else "`--all` says more"
    return Line(f"{_next_command(outcome)}. {more}.", "Next:")


def _next_command(outcome: Outcome) -> str:
    main = outcome.results[0]
    blocks = {caveat.rule for caveat in main.caveats if caveat.severity == "block"}
    if outcome.tried:
        return f"`bench run {outcome.tried} --if-stale` records what bench.yaml declares"
    if outcome.compared:
        return f"`bench log {outcome.compared[-1].partition('/')[0]}` shows the whole history"
    if outcome.round is None:
        if RuleId.NOISE_FLOOR in blocks:
            return f"run {main.arms[0]} again and add `{main.arms[0]}=FILE`, to measure the noise"
        return "`bench import NAME` with the same files records this"
    name = outcome.short_name or outcome.round
    if outcome.withdrawn:
        return f"`bench log {outcome.round.partition('/')[0]}` lists the other rounds"
    if outcome.is_source_cited:
        return "`bench cite` moves the findings to this round"
    if outcome.since and any(result.verdict == "regressed" for result in outcome.since.results):
        worse = next(r.arm for r in outcome.since.results if r.verdict == "regressed")
        rounds = " ".join(
            f"{r.rpartition('-')[2]}:{worse}" for r in (outcome.since.round, outcome.round)
        )
        return f"`bench compare {rounds}` shows what got worse"
    missed = any(result.thresholds and result.held is False for result in outcome.results)
    if blocks or missed or (main.held is False and main.verdict != "inconclusive"):
        return f"`bench publish-gate {name}` says what stands in the way"
    # Where nothing was predicted and a contract is met, that was the question.
    is_met = not main.expect and any(result.thresholds for result in outcome.results)
    if main.verdict == "inconclusive" and main.resolvable and not (main.held or is_met):
        return f"`bench power {name}` says what would settle it"
    if outcome.new_slug:
        return f"`bench new finding {outcome.new_slug} --from {name}` writes it up"
    return f"`bench publish-gate {name}` checks it for publishing"


def _trials(outcome: Outcome, levels: Sequence[Result]) -> Iterator[Line]:
    main = [result for result in levels if result.metric == outcome.results[0].metric]
    whole = [result for result in main if not result.slice]
    for result in whole or [r for r in main if r.counts[r.arm].scored < r.counts[r.arm].planned]:
        name = f"{result.arm}, {slice_label(result.slice)}" if result.slice else result.arm
        yield Line(numbers.counts(result.counts[result.arm]), f"{name}:")
    if whole and len(outcome.run_scores) > len(whole):
        level = whole[0]
        scores = (
            f"{run.arm} {numbers.level(level, run.values[level.metric])}"
            for run in outcome.run_scores
        )
        yield Line(some_of(scores, 12), "in run order:")
