"""Every kind of round survives a kill, a full disk and a second writer, and pays only once."""

from typing import NamedTuple

import pytest

from tests.support.lab import THREE_RUNS
from tests.support.shop import Shop

GRADER = {"grade": "judge.py:grade"}
FUNCTION = GRADER | {"command": "system.py:answer"}
REPRO = ["run", "trial", "--if-stale"]
_JUDGE = """
def grade(item, answer):
    print(item["id"], file=open("grades.log", "a"))
    return answer == "Yes"
"""


class Kind(NamedTuple):
    keys: dict
    answers: int
    """How many answers the round buys."""
    delta: float
    arms: dict | None = None
    """The arms that a top-up adds to a first round."""
    items: int = 0
    """The number of items that a top-up adds."""


KINDS = {
    "a function": Kind(FUNCTION | {"order": THREE_RUNS}, 60, 10 / 20),
    "a function in batches": Kind(FUNCTION, 60, 10 / 20),
    "a command in batches": Kind(GRADER | {"order": "batches"}, 60, 10 / 20),
    "confirming": Kind({}, 80, 10 / 20),
    "a top-up of an arm": Kind(FUNCTION, 40, 10 / 20, arms={"third": 15}),
    "a top-up of items": Kind({}, 48, 12 / 32, items=12),
}


@pytest.fixture(params=KINDS)
def kind(request):
    return KINDS[request.param]


@pytest.fixture
def shop(lab, kind):
    """A project in which `dvc repro` would record a round of that kind."""
    lab.write("judge.py", _JUDGE)
    shop = Shop(lab, items=20, **kind.keys)
    if kind.arms or kind.items:
        shop.run()
        shop.arms(**kind.arms or {})
        shop.add_items(kind.items)
    shop.earlier_rounds = lab.rounds()
    shop.bought()
    lab.write("grades.log", "")
    return shop


def new_rounds(shop, kind):
    """Check that the new rounds are sealed, right and verified, and count them."""
    rounds = [
        shop.lab.stored(name) for name in shop.lab.rounds() if name not in shop.earlier_rounds
    ]
    for stored in rounds:
        gain = next(result for result in stored.recorded.results if result.id == "gain")
        assert (gain.verdict, gain.delta) == ("improved", pytest.approx(kind.delta))
        assert all(counts.missing == counts.errored == 0 for counts in gain.counts.values())
        assert bool(stored.plan.top_up) == bool(shop.earlier_rounds)
    assert shop.status["needs"] == "nothing"
    shop.lab.commit()
    shop.lab.bench("verify")
    return len(rounds)


@pytest.mark.parametrize(("fault", "status"), [("die_at", -9), ("full_at", 1)])
def test_a_round_that_is_stopped_again_and_again_pays_only_for_answers_in_flight(
    shop, kind, forks, fault, status
):
    stops = 0
    while (ended := forks.bench(shop.root, REPRO, **{fault: int(9 * 1.6**stops)})) != [0]:
        stops += 1
        assert ended == [status] and stops < 20
    assert stops > 2 and new_rounds(shop, kind) == 1
    assert kind.answers <= shop.bought().total() <= kind.answers + stops
    assert len(shop.lab.read("grades.log").split()) <= kind.answers + stops


def test_of_two_processes_that_resume_a_round_only_one_pays(shop, kind, forks):
    shop.crash(kind.answers - 5, "--if-stale")
    statuses = sorted(forks.bench(shop.root, *[["run", "trial", "--resume"]] * 2))
    assert statuses[0] == 0 and statuses[1] in (1, 2)
    assert (new_rounds(shop, kind), shop.bought().total()) == (1, kind.answers)


def test_two_processes_that_start_at_once_record_only_whole_rounds(shop, kind, forks):
    statuses = sorted(forks.bench(shop.root, REPRO, REPRO))
    assert statuses in ([0, 0], [0, 1])  # The slower one may find the other's round in progress.
    assert shop.bought().total() == new_rounds(shop, kind) * kind.answers > 0
