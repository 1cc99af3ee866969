"""Damages a sound file of each format, and its `--rows`, and compares it with the original.

Run as a program, so that its memory and time can be capped: `python -m tests.support.fuzzing N`
tries N seeds on each format. It prints each case before trying it, and stops at the first
traceback. `N FORMAT SEED` starts from that case.
"""

import faulthandler
import gzip
import io
import json
import random
import re
import resource
import sys
import tempfile
import zipfile
from pathlib import Path

import polars as pl

from tests.support.cli import bench
from tests.support.harness_files import FILES, file_bytes, write_files
from tests.support.tables import DOCUMENT_OF, GO_OUTPUT, parquet, workbook

MOST_BYTES = 3 * 1024**3
MOST_SECONDS = 60

ROWS = [{"item": f"q{n}", "status": "ok", "score": n / 4, "ms": 10 + n} for n in range(5)]
TABLE = pl.DataFrame(ROWS)
BOARD = [{"name": name, "score": 1, "per_item": ROWS} for name in ("alpha", "beta")]


def archive(members):
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as zipped:
        for name, content in members.items():
            zipped.writestr(zipfile.ZipInfo(name), file_bytes(name, content))
    return stream.getvalue()


SUITES = [{"suite": "x", "run": {"cases": ROWS[:3]}}, {"suite": "y", "run": {"cases": ROWS[3:]}}]
PATHS = {
    "nested-json": ["suites", "[]", ".run", ".cases", "[]"],
    "nested-jsonl": ["run", ".cases", "[]"],
}
"""The parts of the `--rows` path that finds the trials of each nested format."""
LOG = DOCUMENT_OF["inspect"]
SOUND = {
    "csv": {"r.csv": TABLE.write_csv()},
    "long-csv": {
        "r.csv": TABLE.unpivot(["score", "ms"], index="item", variable_name="metric").write_csv()
    },
    "utf-16": {"r.csv": TABLE.write_csv(separator=";").encode("utf-16")},
    "gzip": {"r.csv.gz": gzip.compress(TABLE.write_csv().encode(), mtime=0)},
    "json": {"r.json": {"results": [r | {"more": [{"name": "f1", "value": 1}]} for r in ROWS]}},
    "leaderboard": {"r.json": {"results": BOARD}},
    "jsonl": {"r.jsonl": ROWS},
    "nested-json": {"r.json": {"judge": "j", "suites": SUITES}},
    "nested-jsonl": {"r.jsonl": SUITES},
    "markdown": {"r.md": "# T\n\n| item | score |\n|---|---|\n| a | 1 |\n| b | 0 |\n| c | 1 |\n"},
    "parquet": {"r.parquet": parquet(TABLE)},
    "xlsx": {"r.xlsx": workbook(Data=[TABLE.columns, *TABLE.rows()])},
    "go-bench": {"r.txt": GO_OUTPUT},
    "inspect-archive": {
        "r.eval": archive({"header.json": LOG, "samples/1_epoch_1.json": LOG["samples"][0]})
    },
    **{name: {"r.json": document} for name, document in DOCUMENT_OF.items()},
    **FILES,
}
VALUES = (
    *(None, True, 0, -1, 0.5, 1e308, -1e308, 5e-324, 10**30, float("nan"), float("inf")),
    *("", " ", "0", "NaN", "\ud83d", "\0", "../x", "=1+1", "[a]|b/c", "x" * 5000),
    *([], {}, [None], [[]], [{}], {"": {}}, [0] * 3000),
)
PIECES = (
    b"",
    b'"',
    b",",
    b"|",
    b"\n",
    b"\r",
    b"{",
    b"]",
    b"\0",
    b"\xff",
    b"9e999",
    b"-",
    b"[" * 999,
)


def places(value):
    """Every container of a document, with each of its keys."""
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


def with_other_values(document, chance):
    document = json.loads(json.dumps(document))
    container, key = chance.choice(list(places(document)))
    other, other_key = chance.choice(list(places(document)))
    change = chance.randrange(6)
    if change == 0:
        del container[key]
    elif change == 1:
        container[key] = json.loads(json.dumps(other[other_key]))
    elif change == 2 and isinstance(container, dict):
        container[str(chance.choice(VALUES))] = container.pop(key)
    else:
        container[key] = chance.choice(VALUES)
    return document


def with_other_bytes(data, chance):
    start = chance.randrange(len(data))
    words = list(re.finditer(rb"[\w.]+", data))
    word, lines = chance.choice(words), data.splitlines(keepends=True)
    value = str(chance.choice(VALUES)).encode(errors="replace")
    return chance.choice(
        [
            data[:start],
            data[:start] + chance.choice(PIECES) + data[start + chance.randrange(3) :],
            data[:start] + chance.randbytes(1) + data[start + 1 :],
            data[: word.start()] + value + data[word.end() :],
            b"".join(chance.choices(lines, k=len(lines))),
        ]
    )


def damaged(files, chance):
    name = chance.choice(list(files))
    content = files[name]
    if isinstance(content, dict | list) and chance.random() < 0.8:
        return files | {name: with_other_values(content, chance)}
    return files | {name: with_other_bytes(file_bytes(name, content), chance)}


def rows_flag(format, chance):
    """Give a nested format its `--rows`, and change one part of the path half of the time."""
    if not (parts := list(PATHS.get(format, ()))):
        return []
    if chance.random() < 0.5:
        parts[chance.randrange(len(parts))] = chance.choice(["", ".", "[]", "[", ".0", "[]" * 999])
    return [f"--rows={''.join(parts)}"]


def try_case(format, seed):
    """Gives a result, or a refusal that says something. Anything else raises."""
    chance = random.Random(f"{format} {seed}")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_files(folder / "old", SOUND[format])
        write_files(folder / "new", damaged(SOUND[format], chance))
        inside = "".join(f"/{file}" for file in SOUND[format] if len(SOUND[format]) == 1)
        arms = chance.choice([["old", "new"], ["new"]])
        output = chance.choice(["--all", "--json", "--markdown"])
        flags = [output, *rows_flag(format, chance)]
        run = bench(folder, "compare", *(arm + inside for arm in arms), *flags, status=None)
    assert run.exit_code in (0, 2), run.output
    assert run.stdout if run.exit_code == 0 else run.stderr.startswith("Error: "), run.output
    return run


def main(seeds, formats=SOUND, first=0):
    resource.setrlimit(resource.RLIMIT_DATA, (MOST_BYTES, MOST_BYTES))
    for format in formats:
        for seed in range(first, first + seeds):
            print(format, seed, flush=True)
            faulthandler.dump_traceback_later(MOST_SECONDS, exit=True)
            try_case(format, seed)


if __name__ == "__main__":
    seeds, *case = sys.argv[1:]
    main(int(seeds), *([[case[0]], int(case[1])] if case else []))
