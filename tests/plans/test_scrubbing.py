"""Keys and passwords stay out of the ledger, and ordinary settings stay readable."""

import pytest

from benchledger.core.scrub import hide_credentials
from benchledger.plans import scrubbing
from tests.support.benchmark import PYTHON, Benchmark

KEY = "MADEUP0123456789abcdef"


@pytest.mark.parametrize(
    "setting",
    [
        f"AZURE_OPENAI_KEY={KEY} python a.py",
        f"python a.py --subscription-key {KEY}",
        f"docker run --env=SERVICE_KEY={KEY} image",
        f"curl -H 'Ocp-Apim-Subscription-Key: {KEY}'",
        "curl -H 'Authorization: Basic MADEUP=='",
        "curl -u bob:MADEUP localhost",
        "SMTP_PASS='a MADEUP phrase' python a.py",
        """python a.py --config '{"dbPass": "MADEUP"}'""",
        "python a.py glpat-MADEUP0123456789abcd",
        {"openai_key": KEY},
        {"db": {"pass": "MADEUP"}},
        {"arguments": ["--key", KEY]},
        {"keys": [KEY, KEY]},
    ],
)
def test_a_credential_is_hidden(setting):
    assert "MADEUP" not in str(hide_credentials(setting))


@pytest.mark.parametrize(
    "setting",
    [
        "OPENAI_KEY=$OPENAI_KEY DB_PASS=${DB_PASS} python a.py --key id --max-tokens 5",
        "docker run -u 1000:1000 image && curl -u $USER:$PASSWORD && python -u a.py:main",
        "python a.py --answer-key data/answers-2024.json --model claude-3-5-sonnet-20241022",
        "The tests did not pass: timeout",
        {"answer_key": "gold", "first_pass": "bm25", "pass": True, "sort_key": "created_at"},
        {"revision": "0123456789abcdef0123456789abcdef01234567", "max_tokens": 4096},
    ],
)
def test_an_ordinary_setting_is_kept(setting):
    assert hide_credentials(setting) == setting


def with_keys(repo):
    arms = {"old": {"params": {"skill": 4, "openai_key": KEY}}, "new": {"params": {"skill": 18}}}
    return Benchmark(repo, arms=arms, command=f"DB_PASS=MADEUP {PYTHON} harness.py")


def test_a_round_seals_no_key_and_says_where_to_put_it(repo):
    said = with_keys(repo).run().stderr
    assert "`arms.old.params.openai_key`" in said and "environment variable" in said
    files = [path for path in (repo.root / "ledger").rglob("*") if path.is_file()]
    assert files and not any("MADEUP" in path.read_text() for path in files)
    repo.edit("bench.yaml", KEY, KEY[::-1])
    assert repo.json("status")["experiments"][0]["needs"] == "run"


def test_a_round_that_sealed_a_key_is_not_made_stale_by_stricter_rules(repo, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(scrubbing, "hide_credentials", lambda value: value)
        with_keys(repo).run()
    assert repo.json("status")["experiments"][0]["needs"] == "nothing"
    repo.edit("bench.yaml", KEY, KEY[::-1])
    assert repo.json("status")["experiments"][0]["needs"] == "run"
