from benchledger.documents.decisions import is_historical, then_and_now
from benchledger.documents.library import Library
from benchledger.ledger.workspace import Workspace
from tests.support.projects import FINDING


def look(desk):
    library = Library(Workspace(desk.root))
    decision = library.decisions["d"]
    return is_historical(library, decision), list(then_and_now(library, decision))


def test_a_standing_decision_has_nothing_beside_its_numbers(desk):
    desk.decision("d", "status: accepted\nfindings: [lookup]")
    historical, (pair,) = look(desk)
    assert (historical, pair.now) == (False, None)


def test_a_historical_decision_keeps_its_numbers_beside_todays(desk):
    desk.decision("d", "status: accepted\nfindings: [lookup]")
    desk.edit("lookup/system.sh", "solves=32", "solves=40")
    desk.edit("bench.yaml", "claims: {gain:", "claims: {renamed:")
    desk.bench("run", "lookup")
    desk.edit(FINDING, "status: current", "status: historical")
    historical, (pair,) = look(desk)
    assert historical
    assert pair.comparable
    assert (pair.then.result.arm_value, pair.now.result.arm_value) == (0.8, 1)


def test_numbers_from_another_instrument_are_not_called_comparable(desk):
    desk.decision("d", "status: superseded\nfindings: [lookup]")
    desk.append("lookup/scorer.txt", "Stricter")
    desk.bench("run", "lookup")
    historical, (pair,) = look(desk)
    assert historical
    assert pair.now
    assert not pair.comparable
