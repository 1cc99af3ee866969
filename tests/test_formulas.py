"""A formula and `chance` from a run to a published claim."""

from tests.support.lab import SHARE, rows

F1 = {"formula": "f1(guess, label)", "positive": "spam", "chance": 0.4}


def guesses(right):
    def is_spam(n):
        return (n % 3 == 0) == (n < right)

    return rows(60, guess=lambda n: "spam" if is_spam(n) else "ham", correct=lambda n: n < right)


def test_a_formula_is_added_for_free_and_a_claim_on_chance_is_published(lab):
    lab.set_items(60, label=lambda n: "ham" if n % 3 else "spam")
    lab.declare(order=["old", "new", "old", "new"], claims=None)
    lab.run(*map(guesses, (30, 57, 30, 57)))
    claims = {"skill": {"metric": "f1", "arm": "new", "against": "chance", "expect": "improved"}}
    lab.declare(
        order=["old", "new", "old", "new"], metrics={"correct": SHARE, "f1": F1}, claims=claims
    )

    round_ = lab.run(options=["--if-stale"])
    found = lab.results()

    assert (lab.repo.root / ".lab/turn").read_text() == "0"
    assert found["f1/new/old"]["verdict"] == found["skill"]["verdict"] == "improved"
    assert (found["skill"]["arm_value"], found["f1/old"]["verdict"]) == (38 / 41, "inconclusive")
    assert lab.query("SELECT count(*) FROM trials WHERE guess = label")
    lab.finding({"f1": (round_, "skill", "improved")}, body="It is {{ f1.verdict }}, p {{ f1.p }}.")
    assert not lab.gate().blocking
