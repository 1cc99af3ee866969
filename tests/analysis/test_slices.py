import pytest

from benchledger.analysis.analyse import analyse
from benchledger.analysis.ranking import preset_matrix
from benchledger.ledger.records import AddedTag
from tests.support.rounds import SHARE, messages, results_of, round_of, scored

TAGS = {"kind": lambda i: "edit" if i < 10 else "create", "size": lambda i: str(i % 2 * 8 + 2)}


def run(n):
    return scored([int(i < n) for i in range(30)], **TAGS)


def test_differences_come_first_then_levels_then_slices():
    claims = {"gain": {"metric": "x", "arm": "b", "expect": "improved"}}
    results = results_of(("a", run(5)), ("b", run(20)), slices=["size"], claims=claims)
    assert list(results)[:5] == ["gain", "x/a", "x/b", "x/b/a[size=2]", "x/b/a[size=10]"]
    assert {r.standing for r in list(results.values())[3:]} == {"exploratory"}


def test_every_cell_of_a_cross_tab_has_its_own_n():
    results = results_of(("a", run(5)), ("b", run(20)), slices=["kind", "size"])
    cells = {
        k: (r.n_items, r.delta)
        for k, r in results.items()
        if k.startswith("x/b/a[") and r.slice and len(r.slice) == 2
    }
    assert cells == {
        "x/b/a[kind=create,size=2]": (10, 0.5),
        "x/b/a[kind=create,size=10]": (10, 0.5),
        "x/b/a[kind=edit,size=2]": (5, 0.4),
        "x/b/a[kind=edit,size=10]": (5, 0.6),
    }


def test_a_tag_added_later_is_post_hoc_and_changes_no_other_result():
    runs = ("a", run(5)), ("b", run(20))
    tag = AddedTag(name="used", values={f"q{i:03}": str(i < 15) for i in range(30)}, outcome="x/b")
    before, after = results_of(*runs), results_of(*runs, added_tags=[tag])
    later = after["x/b/a[used=True]"]
    assert (later.standing, later.n_items) == ("post-hoc", 15)
    assert "Not causal" in messages(later, "confounded")
    assert {name: after[name] for name in before} == before


def test_a_tag_that_only_one_arm_reports_splits_by_an_outcome():
    called = scored([1] * 20 + [0] * 10, called=lambda i: str(i < 20))
    found = results_of(("a", run(5)), ("b", called), slices=["called"])["x/b/a[called=True]"]
    assert (found.n_items, found.delta) == (20, 0.75)
    assert "Not causal" in messages(found, "confounded")


def test_the_matrix_says_which_leads_are_noise_and_which_arms_are_worth_their_cost():
    def arm(n, cost):
        return scored([{"x": int(i < n), "cost": cost + i % 2} for i in range(200)])

    runs = [
        ("plain", arm(87, 2)),
        ("fast", arm(103, 3)),
        ("rich", arm(101, 8)),
        ("max", arm(85, 7)),
    ]
    round_ = round_of(*runs, metrics={"x": SHARE, "cost": {"better": "lower"}})
    results = analyse(round_).results
    matrix = preset_matrix(round_.experiment, results)
    assert (matrix.columns[0].leader, matrix.columns[0].within_noise) == ("fast", ("rich",))
    assert matrix.front == ("plain", "fast")
    assert next(r.verdict for r in results if r.id == "x/fast/rich") == "inconclusive"


def test_head_to_head_slices_are_contrasted_against_the_floor_of_their_differences():
    def run(wins):
        return scored(map(float, wins), metric="wins", half=lambda i: str(i // 20))

    first, second = ([i < won for i in range(40)] for won in (8, 12))
    share = [1 - (a + b) / 2 for a, b in zip(first, second, strict=True)]
    gap = {"metric": "wins", "arm": "b", "against": "a", "expect": "regressed"}
    claims = {"gap": gap | {"between": [{"half": "0"}, {"half": "1"}]}}
    keys = {"metrics": {"wins": SHARE}, "command": "app.py:answer", "pairwise": "app.py:judge"}
    runs = ("a", run(first)), ("b", run(share)), ("a", run(second))
    found = results_of(*runs, claims=claims, dataset="items", **keys)["gap"]
    assert found.noise_floor == pytest.approx(2 * 4 / 20)
