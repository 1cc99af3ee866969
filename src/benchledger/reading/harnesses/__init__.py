"""One module for each harness, with the `NAME`, `recognises` and `read` of a `Reader`."""

OF_JSON = (
    *("harbor", "inspect_ai", "lm_eval", "promptfoo", "swe_bench", "terminal_bench", "deepeval"),
    *("helm", "every_eval_ever", "hyperfine", "pytest_benchmark", "google_benchmark", "jmh"),
    *("benchmark_dotnet", "criterion", "pyperf", "asv", "k6", "vitest", "pydantic_evals"),
)
"""The readers that are tried, in this order, on JSON, archives and folders."""

OF_TEXT = ("junit", "go_bench", "trec_eval", "aggregates")
"""The readers that are then tried on any input."""
