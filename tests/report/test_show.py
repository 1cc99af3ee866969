from pathlib import Path

from tests.support.chance import around, solves
from tests.support.golden import assert_golden
from tests.support.lab import GAIN, SHARE, THREE_RUNS, Lab, errored, passing, rows

GOLDEN = Path(__file__).parent / "golden"


def test_a_claim_is_shown_with_its_counts_and_caveats(lab):
    lab.declare(
        order=THREE_RUNS, question="Does the lookup help?", qualifier="Short questions only."
    )
    lab.run(passing(30), errored(passing(50), {3, 58}), passing(32))
    for options, name in (((), "claim.txt"), (["--all"], "all.txt"), (["--markdown"], "claim.md")):
        run = lab.repo.bench("show", "trial", *options)
        assert not run.stderr
        assert_golden(GOLDEN / name, run.stdout)


def _sliced(repo, correct=SHARE, **keys):
    lab = Lab(
        repo, kind=lambda i: "ab"[i % 2], size=lambda i: "big" if i % 6 in (0, 2) else "small"
    )
    metrics = {"correct": correct, "used": SHARE}
    lab.declare(slices=["kind", "size"], metrics=metrics, order=["old", "new"] * 2, **keys)
    lab.run(*[passing(12, used=0), passing(50, used=lambda i: i % 2)] * 2)
    return repo.bench("show", "trial", "--all").stdout


def test_slices_and_a_cross_tab_have_n_in_every_cell(repo):
    assert_golden(GOLDEN / "slices.txt", _sliced(repo))
    assert_golden(GOLDEN / "slices-screen.txt", repo.bench("show", "trial").stdout)


def test_a_cell_that_a_claim_or_a_contract_names_stays_in_the_cross_tab(repo):
    where = {"size": "big", "kind": "a"}
    shown = _sliced(
        repo,
        claims={"gain": GAIN | {"where": where}},
        contract=[{"metric": "correct", "min": 0.5, "where": where}],
    )
    assert "correct: new kind=a 85.0% (n 20) + 80.0% (n 10) +" in " ".join(shown.split())


def test_a_cross_tab_does_not_mark_the_baseline_for_differing_from_chance(repo):
    lines = _sliced(repo, SHARE | {"chance": 0.6}).splitlines()
    old, new = (
        [line for line in lines if f"correct: {arm} " in line and "(n " in line]
        for arm in ("old", "new")
    )
    assert old and not any(") -" in line for line in old)
    assert any(") +" in line for line in new)


def test_three_arms_make_a_matrix_with_its_pareto_front(repo):
    presets = {"old": (0.4, 1), "new": (0.7, 2), "big": (0.68, 5)}
    lab = Lab(repo, kind=lambda i: "ab"[i % 2])
    metrics = {"correct": SHARE, "cost": {"better": "lower"}}
    arms = {name: {} for name in presets}
    lab.declare(arms=arms, order=[*arms] * 2, metrics=metrics, slices=["kind"], claims=None)

    def run(n, skill, cost):
        return rows(60, correct=lambda i: solves(i, skill, n), cost=lambda i: around(cost, n, i))

    lab.run(*(run(n, *preset) for n, preset in enumerate([*presets.values()] * 2)))
    assert_golden(GOLDEN / "matrix.txt", repo.bench("show", "trial").stdout)


def test_an_experiment_means_its_latest_round_and_a_withdrawn_one_says_so(lab):
    first = lab.declare().honest_run()
    second = lab.honest_run()
    assert lab.repo.json("show", "trial")["round"] == second
    lab.repo.bench("withdraw", first, "--reason", "The wrong build ran.")
    assert "Withdrawn: The wrong build ran." in lab.repo.bench("show", first[-8:]).stdout
    run = lab.repo.bench("show", "trail", status=2)
    assert "'trial'" in run.stderr and not run.stdout


def test_a_later_reanalysis_of_older_answers_is_not_called_withdrawn(lab):
    first = lab.declare().honest_run()
    second = lab.honest_run()
    lab.declare(errors="exclude")
    again = lab.json("reanalyse", first)["round"]
    shown = lab.json("show", "trial")
    assert shown["round"] == second
    assert f"The later round {again} analyses older answers." in shown["notes"]
    lab.bench("withdraw", again, "--reason", "The wrong policy.")
    assert f"The later round {again} is withdrawn." in lab.json("show", "trial")["notes"]
