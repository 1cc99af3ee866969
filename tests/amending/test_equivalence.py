from tests.support.projects import cite, record


def refusal(study, name="tuning"):
    return study.bench("amend", "equivalent", name, "--reason", "A comment.", status=2).stderr


def test_a_comment_in_the_scorer_costs_no_look(study):
    cite(study, "confirmed", record(study, "confirm"))
    study.write("scorer.txt", "Exact match. # No partial credit.")
    assert study.check("current", "confirmed")[0] == "block"
    said = study.bench("amend", "equivalent", "confirm", "--reason", "A comment.").stdout
    assert "changed: scorer.txt" in said
    assert study.check("current", "confirmed")[0] == "pass"
    assert "already declared equivalent" in refusal(study)
    study.write("scorer.txt", "Anything goes.")
    assert study.check("current", "confirmed")[0] == "block"


def test_an_earlier_round_can_be_named(study):
    study.write("scorer.txt", "Exact match. # No partial credit.")
    record(study, "tuning")
    assert "unchanged" in refusal(study)
    assert (
        "finding tuned" in study.bench("amend", "equivalent", study.first, "--reason", "x").stdout
    )


def test_a_missing_instrument_is_equivalent_to_nothing(study):
    (study.root / "scorer.txt").unlink()
    assert "absent: scorer.txt" in refusal(study)


def test_a_round_without_an_instrument_cannot_gain_one(study):
    study.edit("bench.yaml", "instrument: [scorer.txt]", "instrument: []")
    record(study, "tuning")
    study.edit("bench.yaml", "instrument: []", "instrument: [scorer.txt]")
    assert "declared no instrument" in refusal(study)


def test_a_withdrawn_instrument_is_not_brought_back(study):
    study.write("scorer.txt", "Anything goes.")
    lax = study.stored(record(study, "tuning"))
    study.bench("withdraw", "--instrument", lax.plan.instrument.digest, "--reason", "Lax.")
    assert "is already withdrawn: Lax." in refusal(study, study.first)
    assert "is already withdrawn: Lax." in refusal(study, lax.id)


def test_an_instrument_can_move_together_with_its_experiments_name(lab):
    lab.finding({"gain": (lab.declare().honest_run(), "gain", "improved")})
    lab.config["experiments"].clear()
    (lab.root / "judge.txt").rename(lab.root / "rubric.txt")
    lab.declare("renamed", was="trial", instrument=["harness.sh", "rubric.txt"])
    assert lab.gate().blocking == {"current"}
    lab.bench("amend", "equivalent", "renamed", "--reason", "Only its file's name changed.")
    assert lab.gate().passed
