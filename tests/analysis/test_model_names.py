"""The model that answered is shown, and warned of only when it is another model."""

import pytest

from benchledger.analysis.caveats.variables import is_same_model
from tests.support.benchmark import Benchmark
from tests.support.rounds import results_of, scored


@pytest.mark.parametrize(
    ("declared", "answering"),
    [
        ("gpt-4o", "gpt-4o-2024-08-06"),
        ("openai/GPT-4", "gpt-4-0613"),
        ("openai:gpt-4.1", "gpt-4.1-2025-04-14"),
        ("claude-3-5-sonnet-latest", "us.anthropic.claude-3-5-sonnet-20241022-v2:0"),
        ("claude-sonnet-4-0", "claude-sonnet-4@20250514"),
        ("gemini-1.5-pro", "models/gemini-1.5-pro-002"),
        ("command-r", "command-r-08-2024"),
        ("llama3", "llama3:latest"),
        ("small + embedder", "small"),
    ],
)
def test_a_dated_or_prefixed_name_is_the_same_model(declared, answering):
    assert is_same_model(declared, answering)


@pytest.mark.parametrize(
    ("declared", "answering"),
    [
        ("gpt-4o", "gpt-4o-mini-2024-07-18"),
        ("gpt-4", "gpt-4.1"),
        ("gpt-4o-2024-05-13", "gpt-4o-2024-08-06"),
        ("llama3:70b", "llama3:8b"),
        ("mistral:instruct", "gemma:instruct"),
        ("grand-2", "grand-1"),
    ],
)
def test_another_size_version_or_date_is_another_model(declared, answering):
    assert not is_same_model(declared, answering)


@pytest.mark.parametrize(("answering", "warns"), [("tiny", True), ("grand-2-20260101", False)])
def test_a_round_names_the_model_that_answered(repo, answering, warns):
    extra = f"rows = [row | {{'model': {answering!r}}} for row in rows]"
    gain = Benchmark(repo, extra, model="grand-2", order=["old", "new"]).results()[
        "correct/new/old"
    ]
    assert (gain["model"], gain["answered_by"]) == ("grand-2", answering)
    assert ("other-model" in [caveat["code"] for caveat in gain["caveats"]]) == warns


@pytest.mark.parametrize(
    ("params", "warns"),
    [
        ({"model": "grand-2"}, False),
        ({"model": "acme/grand-2-20260101"}, False),
        ({"model": "grand-2", "k": 3}, True),
        ({"model": "grand-1", "k": 3}, True),
    ],
)
def test_a_swap_of_models_with_a_matching_param_is_one_change(params, warns):
    arms = {
        "a": {"model": "grand-1", "params": {"model": "grand-1"}},
        "b": {"model": "grand-2", "params": params},
    }
    gain = results_of(("a", scored([0, 1])), ("b", scored([1, 1])), arms=arms)["x/b/a"]
    assert ("several-changes" in {caveat.code for caveat in gain.caveats}) == warns
