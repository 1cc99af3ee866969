"""A stored round's qualifier is written from its parts, and never edited as text."""

from benchledger.analysis.derivations import with_qualifier
from benchledger.analysis.stored import analysis_of
from benchledger.core import phrases
from tests.support.lab import Lab
from tests.support.repo import Repo


def test_a_qualifier_follows_todays_declaration_wording_and_weights(tmp_path, monkeypatch):
    lab = Lab(Repo(tmp_path), kind=lambda i: "ab"[i % 2])
    name = lab.declare(average={"over": "kind"}, qualifier="Then.").honest_run()
    lab.declare(qualifier="Today.")
    monkeypatch.setattr(phrases, "average_qualifier", lambda tag, weights: "+".join(weights))

    workspace = lab.workspace()
    stored = workspace.ledger.rounds[name]
    recorded, gain = stored.recorded.results[0], analysis_of(workspace, stored).results[0]
    assert recorded.qualifier == "Then. The mean over 2 groups by kind, weighted equally."
    assert gain.qualifier == "Today. a+b"
    assert with_qualifier(gain.replace(weights={"x": 0.5, "y": 0.5})).qualifier == "Today. x+y"
    lab.bench("verify")
