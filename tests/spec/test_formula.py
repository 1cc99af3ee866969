import pytest

from benchledger.core.errors import InputError
from benchledger.spec.formula import parse_formula
from benchledger.spec.loading import parse_config


def declared(metrics, keys=""):
    text = f"experiments:\n  e:\n    model: none\n    arms: {{a: , b: }}\n    baseline: a\n{keys}"
    return parse_config(f"{text}    metrics: {metrics}\n").experiments["e"]


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        (" F1( y pred ,y-true ) ", ("y pred", "y-true")),
        ("""ratio("cost ($)", 'a,b')""", ("cost ($)", "a,b")),
        ("pass_at(5, reward)", ("reward",)),
        ("recall(tp,fp,fn)", ("tp", "fp", "fn")),
    ],
)
def test_a_formula_names_its_columns(text, columns):
    assert parse_formula(text).columns == columns


@pytest.mark.parametrize(
    ("text", "position", "cause"),
    [
        ("presicion(a, b)", 1, "Did you mean 'precision'"),
        ("__import__('os')", 1, "not a known function"),
        ("ratio a, b", 7, "`(` is expected"),
        ("ratio(a + b, c)", 9, "no arithmetic"),
        ("ratio(a, sum(b))", 13, "no arithmetic"),
        ("ratio(a, b) * 100", 12, "should end"),
        ("ratio(a, b", 11, "`)` is expected"),
        ("ratio(a, )", 10, "name is expected"),
        ("auc(a)", 4, "do not fit auc(SCORE, ACTUAL)"),
        ("pass_at(k, a)", 9, "whole number"),
        ("f1(a, a)", 3, "twice"),
    ],
)
def test_a_bad_formula_gets_its_position_and_the_known_functions(text, position, cause):
    with pytest.raises(ValueError, match=f"at character {position} .*macro_f1") as raised:
        parse_formula(text)
    assert cause in str(raised.value)


def test_a_formula_has_no_column_and_its_inputs_do():
    experiment = declared(
        "{f: {formula: 'f1(guess, label)'}, ok: {better: higher, range: [0, 1]},"
        " a: {formula: 'auc(p, ok)'}, c: {formula: 'ratio(cost_usd, ok)', better: lower}}"
    )
    assert experiment.number_columns == {"ok": (0, 1), "p": None, "cost_usd": None}
    assert experiment.kept_tags == ("guess", "label")
    assert (experiment.metrics["f"].range, experiment.metrics["f"].better) == ((0, 1), "higher")


F1 = "{f: {formula: 'f1(a, b)'}}"
ON_CHANCE = "    claims: {c: {metric: f, arm: b, against: chance, expect: %s}}\n"


@pytest.mark.parametrize(
    ("metrics", "keys", "cause"),
    [
        ("{f: {formula: 'f1(a b)'}}", "", "line 6.*at character 3"),
        ("{f: {formula: 'f1(a, b)', summary: p95}}", "", "`summary` is not calibrated"),
        ("{f: {formula: 'macro_f1(a, b)', positive: x}}", "", "`positive` needs"),
        ("{f: {formula: 'f1(f, b)'}}", "", "name of a formula"),
        ("{f: {formula: 'f1(status, b)'}}", "", "reserved"),
        (F1, "    unit: trial\n", "not calibrated for a fixed workload"),
        (F1, "    average: {over: kind}\n", "not calibrated for a suite"),
        (F1, ON_CHANCE % "improved", "needs `chance`"),
        ("{f: {formula: 'f1(a, b)', chance: 50}}", "", "between 0 and 1"),
        ("{f: {unit: ms, chance: 5}}", "", "no time unit"),
        ("{f: {better: higher, chance: 0}}", ON_CHANCE % "equivalent", "against chance"),
    ],
)
def test_a_combination_that_is_not_calibrated_is_refused(metrics, keys, cause):
    with pytest.raises(InputError, match=cause):
        declared(metrics, keys)
