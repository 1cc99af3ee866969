"""One module for each harness, which exports `READER`. Modules that start with `_` are helpers."""

OF_JSON = (
    *("harbor", "inspect_ai", "lm_eval", "promptfoo", "swe_bench", "terminal_bench", "deepeval"),
    *("helm", "every_eval_ever", "hyperfine", "pytest_benchmark", "google_benchmark", "jmh"),
    *("benchmark_dotnet", "criterion", "pyperf", "asv", "k6", "vitest", "pydantic_evals"),
)
"""Asked about JSON, archives and folders, in this order. A CSV file does not load them."""

OF_TEXT = ("junit", "go_bench", "trec_eval", "aggregates")
"""Asked about everything, after those."""
