import pytest

from benchledger.core.errors import InputError
from benchledger.documents.decisions import same_value, setting, shown
from benchledger.documents.records import Lock


@pytest.mark.parametrize(
    ("file", "text", "key", "value"),
    [
        ("a.yaml", "retrieval: {preset: fast}", "retrieval.preset", "fast"),
        ("a.yml", "stages: [{k: 3}, {k: 5}]", "stages.1.k", 5),
        ("a.json", '\ufeff{"models": {"gpt-4.1": {"on": true}}}', "models.gpt-4.1.on", True),
        ("a.toml", "[tool.x]\nsince = 2026-12-25", "tool.x.since", "2026-12-25"),
    ],
)
def test_a_dotted_key_is_read_from_each_format(tmp_path, file, text, key, value):
    (tmp_path / file).write_text(text)
    assert same_value(setting(tmp_path, Lock(file=file, key=key, value=None)), value)


@pytest.mark.parametrize(
    ("file", "text", "cause"),
    [
        ("a.yaml", "presets: fast", "Did you mean 'presets'"),
        ("a.json", "{", "is not valid JSON"),
        ("a.toml", "preset", "is not valid TOML"),
        ("a.py", "preset = 1", "is not a YAML, JSON or TOML file"),
    ],
)
def test_a_setting_that_cannot_be_read_says_why(tmp_path, file, text, cause):
    (tmp_path / file).write_text(text)
    with pytest.raises(InputError, match=cause):
        setting(tmp_path, Lock(file=file, key="preset", value=None))


def test_values_are_compared_by_meaning():
    assert same_value({"k": [1]}, {"k": [1.0]})
    assert not same_value({"k": [1]}, {"k": [True]})
    assert not same_value("1", 1)


def test_a_secret_beside_a_locked_setting_is_not_shown():
    assert "hunter2" not in shown({"api_key": "hunter2", "k": 3}, "client")
