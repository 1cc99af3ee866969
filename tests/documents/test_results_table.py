from benchledger.core.result import Result, Threshold
from benchledger.documents.bindings import results_table

LEVEL = Result(
    id="correct/new",
    kind="level",
    metric="correct",
    arm="new",
    range=(0, 1),
    n_items=30,
    noise_floor=None,
    noise_floor_basis="unmeasured",
    fingerprint="f",
    model="none",
)


def cells(**changes):
    row = results_table([LEVEL.model_copy(update=changes)], {}).markdown().splitlines()[2]
    return [cell.strip() for cell in row.split("|")[1:-1]]


def test_a_claim_shows_its_values_interval_floor_subset_and_prediction():
    assert cells(
        id="gain",
        kind="difference",
        baseline="old",
        baseline_value=0.5,
        arm_value=0.6,
        delta=0.1,
        low=-0.05,
        high=0.25,
        noise_floor=0.02,
        noise_floor_basis="runs",
        n_total=500,
        verdict="inconclusive",
        expect="improved",
        held=False,
    ) == [
        "gain (correct: new against old)",
        "50.0% → 60.0%",
        "+10.0 points",
        "[-5.0, +25.0]",
        "2.0 points (from runs)",
        "30 of 500 items",
        "inconclusive; predicted improved: failed",
    ]


def test_an_unmeasured_level_is_not_zero_and_meets_no_contract():
    row = cells(thresholds=(Threshold(min=0.9, held=False),))
    assert (row[1], row[4]) == ("unmeasured", "unmeasured")
    assert row[6] == "contract at least 90.0%: missed"


def test_users_text_stays_in_its_cell():
    row = cells(slice={"tag": "a|<b>\n[c](d)"}, unit="[e](f)|", arm_value=1)
    assert len(row) == 7
    assert not any(markup in "".join(row) for markup in ("<", "]("))
