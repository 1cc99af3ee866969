import pytest

from benchledger.core.errors import InputError
from benchledger.plans.schedule import schedule
from benchledger.spec.loading import parse_config

MINIMAL = """\
experiments:
  trial:
    model: none
    arms: {old: , new: }
    baseline: old
    metrics:
      correct: {better: higher, range: [0, 1]}
      ms: {unit: ms}
"""


def experiment(extra=""):
    return parse_config(
        MINIMAL + "".join(f"    {line}\n" for line in extra.splitlines())
    ).experiments["trial"]


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ("repaets: 3", "Did you mean 'repeats'"),
        ("state: {command: x, setle: 3}", "Did you mean 'settle'"),
        ("state: off", "'none'"),
        ("order: shuffled", "'interleaved' or 'together'"),
        ("order: [old, nwe, new]", "Did you mean 'new'"),
        ("order: [old, old]", "never runs new"),
        ("repeats: 0", "greater than or equal to 1"),
        ("model: again", "twice"),
        ("code: [/usr/lib]", "relative to the project's root"),
        ("claims: {a: {metric: correct, arm: new, expect: no-worse}}", "needs a `margin`"),
        ("claims: {a: {metric: correct, arm: old, expect: improved}}", "with itself"),
        ("claims: {a/b: {metric: correct, arm: new, expect: improved}}", "not safe"),
        ("contract: [{metric: correct}]", "needs `min` or `max`"),
        ("slices: [status]", "reserved"),
    ],
)
def test_a_mistake_is_one_problem_with_its_line(extra, message):
    with pytest.raises(InputError) as refusal:
        experiment(extra)
    (problem,) = refusal.value.problems
    assert message in problem.cause
    assert problem.file == "bench.yaml" and (problem.line == 9 or "reserved" in message)


def test_scalars_that_look_like_numbers_or_booleans_stay_text():
    where = "{python: 3.10, id: 007, country: no}"
    claim = experiment(
        f"claims: {{a: {{metric: correct, arm: new, expect: improved, where: {where}}}}}"
    )
    assert claim.claims["a"].where == {"python": "3.10", "id": "007", "country": "no"}


def test_custom_rules_may_be_a_mapping_or_a_list():
    spellings = ("{a: SELECT 1}", "{a: {sql: SELECT 1}}", "[{id: a, sql: SELECT 1}]")
    first, *others = (parse_config(f"gate: {{custom: {text}}}") for text in spellings)
    assert first.gate.custom["a"].sql == "SELECT 1" and others == [first, first]


def test_an_alias_bomb_is_refused():
    layers = "".join(f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(12))
    with pytest.raises(InputError, match="alias"):
        parse_config("a0: &a0 [x]\n" + layers)


def arms(declared, seed="s"):
    return [run.arm for run in schedule(declared, seed)]


def test_the_baseline_runs_first_and_last_by_default():
    assert arms(experiment()) == ["old", "new", "old"]


def test_a_claim_on_a_timing_alternates_three_runs_of_each_arm():
    assert (
        arms(experiment("claims: {a: {metric: ms, arm: new, expect: improved}}"))
        == ["old", "new"] * 3
    )


def test_interleaving_is_seeded_and_gives_each_block_every_arm():
    declared = experiment("order: interleaved\nrepeats: 12")
    order = arms(declared)
    assert order == arms(declared) != arms(declared, "t")
    assert all(set(order[i : i + 2]) == {"old", "new"} for i in range(0, 24, 2))
