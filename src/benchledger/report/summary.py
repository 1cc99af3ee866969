"""Lays out an outcome, either on one screen or in full."""

from collections.abc import Iterator, Sequence

from benchledger.analysis.ranking import HOW_TO_READ, main_rankings
from benchledger.core import numbers
from benchledger.core.hashing import short
from benchledger.core.notices import Note
from benchledger.core.reading import in_brief
from benchledger.core.result import UNKNOWN_MODEL, Result, main_result
from benchledger.core.rule_ids import RuleId
from benchledger.core.text import counted, grouped, joined, some_of
from benchledger.importer.commands import other_reading
from benchledger.report import tables
from benchledger.report.audit import audit_sections
from benchledger.report.caveats import Footnotes, fitting
from benchledger.report.layout import Line, Section, height
from benchledger.report.outcome import Outcome

_SCREEN = 24
_ROOM_UNDER_LONG_TABLES = 8
_MOST_IN_WORDS = 3
_MOST_UNDER_A_RANKING = 8
_ROOM_FOR_ITEM_NAMES = 32


def screen_sections(outcome: Outcome, *, audit_table: bool = True) -> list[Section]:
    """Give the verdict, its caveats and the next command. Only long tables exceed one screen."""
    # A first layout shows which caveats there are, and how much room is left for them.
    every, since, remarks = Footnotes(), _since(outcome), _remarks(outcome)
    answer = _answer(outcome, every, audit_table)
    if (room := _SCREEN - height(*answer, since, _ending(outcome, left_out=10)) - 1) < 0:
        room = _ROOM_UNDER_LONG_TABLES
    caveats, notes = fitting(every.numbers, remarks, outcome.results[0], room)
    footnotes = Footnotes(caveats)
    answer = _answer(outcome, footnotes, audit_table)
    limits = Section("", [*footnotes.lines(), *map(Line, notes)])
    left_out = len(every.numbers) - len(caveats) + len(remarks) - len(notes)
    sections = [*answer, limits, since, _ending(outcome, left_out)]
    if audit_table and any(r.audit for r in outcome.results) and height(*sections) > _SCREEN:
        return screen_sections(outcome, audit_table=False)
    return sections


def full_sections(outcome: Outcome) -> list[Section]:
    """Give everything, for `--all` and for Markdown."""
    notes, rankings = Footnotes(), main_rankings(outcome.results)
    differences, levels = outcome.leading("difference"), outcome.leading("level")
    claims = [result for result in differences if result.standing == "claim"]
    in_words = differences if len(differences) <= _MOST_IN_WORDS else claims
    in_words = in_words if len(in_words) <= 2 * _MOST_IN_WORDS else []
    rest = [result for result in differences if result not in in_words]

    def table(heading: str, rows: Sequence[Result], *, secondary: bool = False) -> Section:
        lines = [*_estimate_notes(rows), *_pass_rates(rows)]
        return Section(heading, [*tables.results(rows, notes, in_full=True), *lines], secondary)

    return [
        _title(outcome),
        *(tables.ranking(ranking, notes) for ranking in rankings),
        Section("", [Line(HOW_TO_READ)] if rankings else []),
        *(_difference(result, outcome, notes, in_full=True) for result in in_words),
        table("Other differences" if in_words else "Differences", rest),
        table("Levels", levels, secondary=bool(differences)),
        Section("Confusion counts", [*_confusion(levels)], secondary=True),
        *audit_sections(outcome.results),
        tables.factors(outcome.factors),
        *([tables.matrix(outcome.matrix, notes)] if outcome.matrix else []),
        *(tables.curves(drawn, outcome, notes) for drawn in outcome.curves),
        *tables.all_slices(outcome, notes),
        Section("Trials", [*_trials(outcome, levels)], secondary=True),
        Section("Caveats", notes.lines()),
        Section("Notes", [*_reading(outcome), *map(Line, _remarks(outcome))], secondary=True),
        _since(outcome),
    ]


def _answer(outcome: Outcome, notes: Footnotes, audit_table: bool) -> list[Section]:
    """Give the main difference in words, unless it is one of several alike, then tables."""
    differences, levels = outcome.leading("difference"), outcome.leading("level")
    main, matrix, rankings = outcome.results[0], outcome.matrix, main_rankings(outcome.results)
    rankings = rankings if len(rankings) <= _MOST_IN_WORDS else []
    peers = (r for r in differences[1:] if (r.metric, r.standing) == (main.metric, main.standing))
    in_words = [] if any(peers) else differences[:1]
    rest = differences[len(in_words) :]
    if rankings and len(rest) > _MOST_UNDER_A_RANKING:
        rest = [result for result in rest if result.standing == "claim"]
    if differences:
        levels = [result for result in levels if result.thresholds or result.chance is not None]

    def table(rows: Sequence[Result]) -> Section:
        # How a side metric was estimated matters little if it shows no change.
        telling = [r for r in rows if r.metric == main.metric or r.verdict != "inconclusive"]
        return Section("", [*tables.results(rows, notes, in_full=False), *_estimate_notes(telling)])

    # If nothing was predicted, the contract is the question, so it goes above the ranking.
    is_contract_first = bool(rankings and differences) and main.standing != "claim"
    has_matrix = matrix and (not rankings or len(matrix.columns) > 1)
    return [
        _title(outcome),
        table(levels if is_contract_first else []),
        *(tables.ranking(ranking, notes) for ranking in rankings),
        *(_difference(result, outcome, notes, in_full=False) for result in in_words),
        table(rest),
        table([] if is_contract_first else levels),
        *audit_sections(outcome.results, in_full=audit_table),
        tables.factors(outcome.factors),
        *([tables.matrix(matrix, notes)] if matrix and has_matrix else []),
        *(tables.curves(c, outcome, notes) for c in outcome.curves if c.metric == main.metric),
        tables.main_slices(outcome, notes),
    ]


def _title(outcome: Outcome) -> Section:
    lines = []
    for alert in map(Note.of, outcome.alerts):
        if alert.code == other_reading.code:
            lines.append(Line(f"{alert.fields['condition']}:", "Check:", "warn"))
            lines.append(Line(alert.fields["command"], is_command=True))
        else:
            lines.append(Line(alert, "Check:", "warn"))
    if outcome.withdrawn:
        lines.append(Line(outcome.withdrawn, "Withdrawn:", "block"))
    if outcome.question:
        lines.append(Line(outcome.question))
    qualifiers = dict.fromkeys(r.qualifier for r in outcome.results if r.is_leading and r.qualifier)
    longest = (text for text in qualifiers if sum(text in other for other in qualifiers) == 1)
    lines += [Line(text, "Qualifier:") for text in longest]
    if outcome.looks:
        lines.append(Line(f"{outcome.looks}.", "Holdout:"))
    if outcome.round:
        models = dict.fromkeys(r.named_model for r in outcome.results if r.kind == "level")
        judge = next((f", judge {r.judge}" for r in outcome.results if r.judge), "")
        named = f"Model {', '.join(models) or UNKNOWN_MODEL}{judge}"
        spent = f" It spent {outcome.spent_text}." if outcome.spent_text else ""
        lines.append(Line(f"{named}, fingerprint {short(outcome.fingerprint)}.{spent}"))
    return Section(outcome.round or "", lines)


def _difference(result: Result, outcome: Outcome, notes: Footnotes, *, in_full: bool) -> Section:
    figures = f"{numbers.arm_values(result)}: {numbers.value_with_interval(result)}"
    if result.better:
        figures += f", {result.better} is better{' (assumed)' if result.direction_assumed else ''}"
    verdict = f"{numbers.verdict_word(result)}{numbers.grounds(result)}"
    verdict += ", uncorrected:" if result.uncorrected else ":"
    lines = [Line(f"{figures} {notes.marks(result)}", verdict, result.verdict)]
    if result.expect:
        held = "held" if result.held else "failed"
        lines.append(Line(f"the prediction was {numbers.expected(result)}", f"{held}:", held))
    if result.value is not None:
        details = [_sample(result), numbers.estimate_note(result), _flips(result, outcome)]
        details += numbers.alternatives(result) if in_full else []
        lines += map(Line, filter(None, [*details, _resolution(result)]))
    name = numbers.subject(result)
    return Section(name if "/" in result.id else f"{result.id} ({name})", lines)


def _sample(result: Result) -> str:
    p = None if result.p is None or result.method == "exact" else f"p {numbers.p_value(result.p)}"
    is_one_sided = 0 < len(result.replicated) < len(result.arms)
    floor = numbers.floor(result, f"only {result.replicated[0]} was rerun" if is_one_sided else "")
    return joined(", ", numbers.sample(result), p, f"noise floor {floor}")


def _flips(result: Result, outcome: Outcome) -> str | None:
    """Count and name the items that moved. Only a bounded score is "gained" or "lost"."""
    if not result.flips:
        return None
    words = ("higher on", "lower on") if result.better == "higher" else ("lower on", "higher on")
    if result.range and result.better == "higher":
        words = ("gained", "lost")

    def listed(word: str, count: int, gained: bool) -> str:
        names = [f.item for f in outcome.flipped.get(result.id, ()) if f.gained == gained][:5]
        while len(", ".join(names)) > _ROOM_FOR_ITEM_NAMES:
            names.pop()
        names += ["..."] if 0 < len(names) < count else []
        return joined(": ", f"{word} {count:,}", ", ".join(names)) if count else ""

    gained, lost = result.flips.gained, result.flips.lost
    return joined("; ", listed(words[0], gained, True), listed(words[1], lost, False))


def _resolution(result: Result) -> str | None:
    if result.verdict != "inconclusive" or not result.resolvable:
        return None
    text = f"this round could resolve {numbers.size(result, result.resolvable)}"
    needed = result.items_needed
    return f"{text}; a change of this size needs about {needed:,} items" if needed else text


def _estimate_notes(results: Sequence[Result]) -> Iterator[Line]:
    for note, alike in grouped(results, numbers.estimate_note).items():
        if note:
            names = dict.fromkeys(result.wording.metric or result.metric for result in alike)
            yield Line(note, f"{some_of(names, 3)}:")


def _pass_rates(results: Sequence[Result]) -> Iterator[Line]:
    # If an item's attempts always agree, every rate equals the level and adds nothing.
    for result in (r for r in results if any(p.any - p.all > 1e-9 for p in r.pass_rates)):
        yield from (Line(text, f"{numbers.subject(result)}:") for text in numbers.passes(result))


def _confusion(levels: Sequence[Result]) -> Iterator[Line]:
    """List each arm's counts once, since precision, recall and F1 share them."""
    pairs = ((result, counts) for result in levels for counts in result.confusion)
    for (arm, counts), alike in grouped(pairs, lambda pair: (pair[0].arm, pair[1])).items():
        metrics = dict.fromkeys(result.metric for result, _ in alike)
        yield Line(numbers.confusion(counts), f"{arm} ({', '.join(metrics)}):")


def _trials(outcome: Outcome, levels: Sequence[Result]) -> Iterator[Line]:
    main = [result for result in levels if result.metric == outcome.results[0].metric]
    whole = [result for result in main if not result.slice]
    for result in whole or [r for r in main if r.counts[r.arm].scored < r.counts[r.arm].planned]:
        name = numbers.in_slice(result.arm, result.slice)
        yield Line(numbers.counts(result.counts[result.arm]), f"{name}:")
    if whole and len(runs := outcome.run_scores) > len(whole):
        scores = (f"{r.arm} {numbers.level(whole[0], r.values[whole[0].metric])}" for r in runs)
        yield Line(some_of(scores, 12), "in run order:")


def _since(outcome: Outcome) -> Section:
    """Say what moved since the last round, worst first. If nothing did, show the main arm."""
    if (since := outcome.since) is None:
        return Section("", [])
    if reasons := "; ".join(since.why_incomparable):
        return Section("", [Line(f"{reasons}.", "Not comparable with the last round:")])
    by_verdict = grouped(since.results, lambda result: result.verdict)
    moved = [r for word in ("regressed", "invalid", "improved") for r in by_verdict.get(word, ())]
    main = main_result(outcome.results)
    lines = []
    for result in moved[:2] or [r for r in since.results if r.arm == main.arm][:1]:
        name = numbers.in_slice(f"{numbers.metric_name(result)} of {result.arm}", result.slice)
        figures = f"{numbers.before_and_after(result)}: {numbers.value_with_interval(result)}"
        floor = "noise floor unmeasured" if result.noise_floor is None else ""
        lines.append(Line(joined(", ", name, figures, floor), f"{result.verdict}:", result.verdict))
    more = f"{len(moved) - 2:,} more moved" if len(moved) > 2 else ""
    changed = f"changed: {some_of(since.changed, 3)}" if since.changes else ""
    commit = f", at commit {since.commit[:8]}" if since.commit else ""
    lines += [Line(joined("; ", more, changed))] if more or changed else []
    return Section(f"Since {since.round}{commit}", lines)


def _remarks(outcome: Outcome) -> list[str]:
    return [note for note in outcome.notes if note not in outcome.alerts]


def _reading(outcome: Outcome) -> list[Line]:
    return [Line(in_brief(outcome.reading))] if outcome.reading else []


def _ending(outcome: Outcome, left_out: int) -> Section:
    more = f"`--all` adds {counted(left_out, 'note')}" if left_out else "`--all` says more"
    return Section("", [*_reading(outcome), Line(f"{_next_command(outcome)}. {more}.", "Next:")])


def _next_command(outcome: Outcome) -> str:
    main, since = outcome.results[0], outcome.since
    blocks = {caveat.rule for caveat in main.caveats if caveat.severity == "block"}
    if outcome.tried:
        return f"`bench run {outcome.tried} --if-stale` records what bench.yaml declares"
    if outcome.compared:
        return f"`bench log {outcome.compared[-1].partition('/')[0]}` shows the whole history"
    if outcome.round is None:
        if RuleId.NOISE_FLOOR in blocks:
            return f"run {main.arms[0]} again and add `{main.arms[0]}=FILE`, to measure the noise"
        return "`bench import NAME` with the same files records this"
    if outcome.withdrawn:
        return f"`bench log {outcome.round.partition('/')[0]}` lists the other rounds"
    if outcome.is_source_cited:
        return "`bench cite` moves the findings to this round"
    if since and (worse := [r.arm for r in since.results if r.verdict == "regressed"]):
        rounds = (f"{name.rpartition('-')[2]}:{worse[0]}" for name in (since.round, outcome.round))
        return f"`bench compare {' '.join(rounds)}` shows what got worse"
    name = outcome.short_name or outcome.round
    contract = [result.held for result in outcome.results if result.thresholds]
    if blocks or False in contract or (main.held is False and main.verdict != "inconclusive"):
        return f"`bench publish-gate {name}` says what stands in the way"
    is_answered = main.held or (contract and not main.expect)
    if main.verdict == "inconclusive" and main.resolvable and not is_answered:
        return f"`bench power {name}` says what would settle it"
    if outcome.new_slug:
        return f"`bench new finding {outcome.new_slug} --from {name}` writes it up"
    return f"`bench publish-gate {name}` checks it for publishing"
