from tests.support.projects import abandon, cite, record


def test_one_look_passes_and_is_counted(study):
    cite(study, "confirmed", record(study, "confirm"))
    outcome, said = study.check("holdout", "confirmed")
    assert (outcome, "1 look at questions/eval (1 allowed)" in said) == ("pass", True)
    assert "Holdout: 1 look at questions/eval" in study.bench("show", "confirm").stdout
    assert study.check("holdout", "tuned")[0] == "not-applicable"


def test_a_reason_lets_the_run_go_on_and_only_a_waiver_lets_it_be_published(study):
    abandoned = abandon(study, "confirm")
    second = record(study, "confirm", "--fresh", "--reason", "The first crashed.")
    cite(study, "confirmed", second)
    outcome, said = study.check("holdout", "confirmed")
    assert outcome == "block"
    assert all(part in said for part in ("2 looks", abandoned, "The first crashed."))
    cite(study, "confirmed", second, header="waive: {holdout: Nobody saw the first.}")
    assert study.check("holdout", "confirmed")[0] == "waived"


def test_raising_the_budget_or_dropping_the_holdout_launders_nothing(study):
    record(study, "confirm")
    study.edit("bench.yaml", "looks: 1", "looks: 5")
    cite(study, "confirmed", record(study, "confirm", "--reason", "Once more."))
    assert study.check("holdout", "confirmed")[0] == "block"
    study.edit("bench.yaml", ", holdout: true, looks: 5", "")
    assert study.check("holdout", "confirmed")[0] == "block"
