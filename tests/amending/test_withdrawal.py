import pytest

from tests.support.projects import cite, record


def withdrawn(study):
    ledger = study.workspace().ledger
    return [name for name, stored in ledger.rounds.items() if ledger.withdrawal(stored)]


def instrument(study):
    return study.stored(study.first).plan.instrument.digest


def test_a_withdrawal_names_what_it_reaches_and_nothing_else(study):
    cite(study, "confirmed", record(study, "confirm"))
    study.decision("adopt", "status: accepted\nfindings: [tuned]")
    said = study.bench("withdraw", study.first[-8:], "--reason", "The index was filling.").stdout
    assert "finding tuned (current)" in said
    assert "decision adopt (accepted)" in said
    assert "confirmed" not in said
    assert withdrawn(study) == [study.first]


def test_the_metrics_fall_back_to_the_round_before(study):
    before = study.read("metrics/tuning.json")
    later = record(study, "tuning", solves=40)
    assert study.read("metrics/tuning.json") != before
    study.bench("withdraw", later, "--reason", "Too good.")
    assert study.read("metrics/tuning.json") == before


def test_an_instrument_takes_its_rounds_and_their_equivalents_with_it(study):
    study.write("scorer.txt", "Exact match, with a comment.")
    study.bench("amend", "equivalent", "tuning", "--reason", "A comment.")
    equivalent = record(study, "confirm")
    study.write("scorer.txt", "Corrected.")
    record(study, "tuning")
    said = study.bench("withdraw", "--instrument", instrument(study)[:8], "--reason", "Lax.").stdout
    assert "finding tuned" in said
    assert withdrawn(study) == [study.first, equivalent]


def test_a_reason_is_scrubbed_and_shown_as_it_will_be_published(study):
    reason = "The key sk-abcdefghijklmnop\nin /home/me/keys expired."
    said = study.bench("withdraw", study.first, "--reason", reason).stdout
    (amendment,) = study.workspace().ledger.amendments.values()
    assert amendment.reason == "The key [secret] in [path] expired."
    assert amendment.reason in said


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["ROUND"], "--reason"),
        (["ROUND", "--reason", " \n"], "reason is empty"),
        (["ROUND", "--reason", "x" * 2001], "limit is 2,000"),
        (["ROUND", "nonsense", "--reason", "x"], "no round 'nonsense'"),
        (["tuning", "--reason", "x"], "That is an experiment"),
        (["--reason", "x"], "either rounds or"),
        (["ROUND", "--instrument", "abcdef", "--reason", "x"], "either rounds or"),
        (["--instrument", "0123456789", "--reason", "x"], "does not identify one"),
        (["--instrument", "", "--reason", "x"], "at least 4 digits"),
    ],
)
def test_a_withdrawal_that_is_refused_writes_nothing(study, arguments, cause):
    arguments = [study.first if word == "ROUND" else word for word in arguments]
    assert cause in study.bench("withdraw", *arguments, status=2).stderr
    assert study.git("status", "--porcelain") == ""


def test_nothing_is_withdrawn_twice(study):
    study.bench("withdraw", "--instrument", instrument(study), "--reason", "Lax.")
    for again in ([study.first], ["--instrument", instrument(study)]):
        refusal = study.bench("withdraw", *again, "--reason", "x", status=2).stderr
        assert "already withdrawn: Lax." in refusal
