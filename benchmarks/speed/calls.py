"""The same calls of one async function, made by three tools: `calls.py TOOL CALLS MILLISECONDS`.

Each tool scores every answer. benchledger makes them as three runs of a third of the calls, and
also stores the answers and seals the round. `bench` only writes its project.
"""

import asyncio
import json
import sys
import tempfile
from pathlib import Path

CONCURRENCY = 16
_SYSTEM = """\
import asyncio

async def answer(item, seconds, lucky):
    await asyncio.sleep(seconds)
    return f"word {item['n'] if item['n'] % lucky else 0}"
"""
_GRADER = "def grade(item, answer):\n    return answer == item['key']\n"


def bench(calls: int, seconds: float) -> None:
    rows = ({"id": f"q{n}", "n": n, "key": f"word {n}"} for n in range(calls // 3))
    Path("items.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    Path("system.py").write_text(_SYSTEM)
    Path("grader.py").write_text(_GRADER)
    luck = {"old": 3, "new": 5}
    experiment = {
        "dataset": "items",
        "command": "system.py:answer",
        "grade": "grader.py:grade",
        "concurrency": CONCURRENCY,
        "model": "none",
        "state": "none",
        "arms": {arm: {"params": {"seconds": seconds, "lucky": n}} for arm, n in luck.items()},
        "baseline": "old",
        "metrics": {"correct": {"better": "higher", "range": [0, 1]}},
    }
    config = {"datasets": {"items": {"path": "items.jsonl"}}, "experiments": {"calls": experiment}}
    Path("bench.yaml").write_text(json.dumps(config, indent=1))


async def _answer(n: int, seconds: float) -> str:
    await asyncio.sleep(seconds)
    return f"word {n if n % 3 else 0}"


def pydantic_evals(calls: int, seconds: float) -> None:
    from pydantic_evals import Case, Dataset
    from pydantic_evals.evaluators import EqualsExpected

    async def answer(n: int) -> str:
        return await _answer(n, seconds)

    cases = [Case(name=f"q{n}", inputs=n, expected_output=f"word {n}") for n in range(calls)]
    dataset = Dataset(name="calls", cases=cases, evaluators=[EqualsExpected()])
    report = dataset.evaluate_sync(answer, max_concurrency=CONCURRENCY, progress=False)
    assert len(report.cases) == calls
    print(report.averages())


def inspect(calls: int, seconds: float) -> None:
    import inspect_ai
    from inspect_ai.dataset import Sample
    from inspect_ai.scorer import exact
    from inspect_ai.solver import solver

    @solver
    def answer():
        async def solve(state, generate):
            state.output.completion = await _answer(int(state.input_text), seconds)
            return state

        return solve

    samples = [Sample(input=str(n), target=f"word {n}") for n in range(calls)]
    task = inspect_ai.Task(dataset=samples, solver=answer(), scorer=exact())
    with tempfile.TemporaryDirectory() as logs:
        (log,) = inspect_ai.eval(
            task, model="none", max_samples=CONCURRENCY, display="none", log_dir=logs
        )
    assert log.results.completed_samples == calls


if __name__ == "__main__":
    tool = {"bench": bench, "pydantic-evals": pydantic_evals, "inspect": inspect}[sys.argv[1]]
    tool(int(sys.argv[2]), int(sys.argv[3]) / 1000)
