"""Several arms are ranked, written up, bound in a README and checked by the gate."""

from tests.support.lab import SHARE, Lab, errored, passing

ARMS = {"old": {}, "fair": {}, "good": {}, "best": {}}
METRICS = {"correct": SHARE, "cost_usd": {"better": "lower"}}


def board(repo, **keys):
    return Lab(repo).declare(arms=ARMS, metrics=METRICS, claims=None, **keys)


def scores(*passes):
    return [passing(n, cost_usd=lambda i, n=n: n + i % 2) for n in passes]


def test_a_ranking_leads_the_report_the_finding_and_the_readme(repo):
    lab = board(repo)
    lab.run(*scores(10, 28, 48, 50, 10))
    shown = repo.json("show", "trial")
    assert shown["ranking"][:2] == [
        {"metric": "correct", "arm": "best", "rank": 1, "best": 1, "worst": 2},
        {"metric": "correct", "arm": "good", "rank": 2, "best": 1, "worst": 2},
    ]
    text = repo.bench("show", "trial").stdout
    assert text.index("best and good cannot be told apart") < text.index("against old")

    repo.bench("new", "finding", "board", "--from", "trial")
    finding = (repo.root / "ledger/findings/board.md").read_text()
    assert "title: How do the arms rank on correct?" in finding
    assert "result: ranking/correct" in finding
    markers = ("board table", "board/ranking", "board/ranking.ranks", "board/ranking.subject")
    repo.write("README.md", "".join(f"<!-- bench {m} --><!-- /bench -->\n\n" for m in markers))
    lab.save(gate={"files": ["README.md"]})
    repo.bench("sync")
    repo.commit()
    readme = (repo.root / "README.md").read_text()
    assert "| 2 | good | 80.0% | [68.7%, 89.4%] | 1 to 2 | 48.50 |" in readme
    assert "-->best and good cannot be told apart for first place<" in readme
    assert "-->1 to 2<" in readme and "-->ranking by correct<" in readme
    gate = lab.gate()
    assert gate.passed and not gate.warning


def test_the_gate_holds_a_ranking_to_every_arm(repo):
    lab = board(repo)
    runs = scores(10, 28, 48, 50, 10)
    runs[1] = errored(runs[1], range(40, 60))
    cited = lab.run(*runs)
    lab.finding(
        {"board": (cited, "ranking/correct", "improved"), "typo": (cited, "ranking/corect")}
    )
    gate = lab.gate("result")
    assert "trials of fair errored" in gate.says("errors")
    assert (
        "is a ranking: best and good cannot be told apart for first place. Leave out `says`"
        in gate.says("verdict")
    )
    assert "ranking/correct" in gate.says("unmeasured")


def test_a_ranking_needs_a_noise_floor_and_its_siblings(repo):
    lab = board(repo, order=list(ARMS))
    lab.run(*scores(10, 28, 48, 50))
    lab.finding({"board": (lab.run(*scores(10, 28, 40, 58)), "ranking/correct")})
    gate = lab.gate("result")
    assert {"noise-floor", "order-control", "siblings"} <= gate.blocking
    assert "found that best and good cannot be told apart" in gate.says("siblings")


def test_a_ranking_credits_no_setting_and_does_not_hide_its_winners_guardrail(repo):
    arms = {arm: {"params": {"depth": n, "width": n}} for n, arm in enumerate(ARMS)}
    rail = {"metric": "cost_usd", "arm": "best", "expect": "no-worse", "margin": 1}
    lab = Lab(repo).declare(arms=arms, metrics=METRICS, claims={"cheap": rail})
    lab.finding({"board": (lab.run(*scores(10, 20, 30, 58, 10)), "ranking/correct")})
    gate = lab.gate("result")
    assert gate.blocking == {"verdict"}
    # The winner ran only once, since no claim asked for its win to be confirmed.
    [warning] = (check for check in gate.checks if check["outcome"] == "warn" and check["enforced"])
    assert "unconfirmed" in warning["message"]
    assert "The guardrail cheap did not hold" in gate.says("verdict")


def test_a_tag_that_goes_with_the_arm_is_objected_to_once_and_gives_no_empty_slices(repo):
    lab = Lab(repo).declare(arms=ARMS, claims=None, never_pool=["via"])
    vias = ["disk", "disk", "disk", "network", "disk"]
    cited = lab.run(*(passing(30, via=via) for via in vias))
    lab.finding({"board": (cited, "ranking/correct")})
    assert lab.gate("result").says("no-pooling").count("It spans via") == 1
    lab.declare(claims=None, never_pool=["via"]).run(*(passing(30, via=via) for via in vias[2:]))
    assert "unmeasured" not in repo.bench("show", "trial").stdout
