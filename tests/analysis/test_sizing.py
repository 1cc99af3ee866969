"""The sample sizes that `bench power` proposes."""

import numpy as np

from benchledger.analysis.analyse import analyse
from benchledger.analysis.estimators.sizing import RUNS
from benchledger.analysis.power import needs
from tests.support.rounds import round_of, scored


def counts(effect, *runs, **keys):
    round_ = round_of(*runs, **keys)
    [need] = needs(round_, analyse(round_).results, "x", effect)
    return {option.what: option.count for option in need.options if option.runs is None}


def test_an_unscored_item_does_not_lower_the_items_that_pass_or_fail_needs():
    passes = [i % 2 for i in range(60)]
    for last in (1, None):
        found = counts(0.05, ("a", scored([*passes, 1])), ("b", scored([*passes, last])))
        assert found["items"] == np.ceil(0.05 * 0.95 * (2.8 / 0.05) ** 2)


def test_more_items_of_an_average_cannot_make_up_for_runs_that_shift():
    def run(passed):
        return scored([i % 20 < passed for i in range(200)], kind=lambda i: str(i // 100))

    runs = ("a", run(8)), ("b", run(14)), ("a", run(11))
    plain, averaged = counts(0.15, *runs), counts(0.15, *runs, average={"over": "kind"})
    assert plain["items"] is None and averaged["items"] is None
    assert averaged[RUNS] > 2


def test_more_trials_of_a_workload_cannot_make_up_for_runs_that_shift():
    levels = zip("ababab", (0.2, 0.5, 0.3, 0.6, 0.4, 0.7), strict=True)
    runs = [(arm, scored([[level + n / 100 for n in range(8)]])) for arm, level in levels]
    found = counts(0.1, *runs, unit="trial")
    assert found["trials"] is None and found[RUNS] > 3
