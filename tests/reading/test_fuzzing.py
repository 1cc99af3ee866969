"""A damaged file or `--rows` path gives a result or a refusal, within a cap on memory and time.

BENCH_FUZZ_SEEDS sets how many damaged files of each format are tried.
"""

import os
import subprocess
import sys
from pathlib import Path

from benchledger.reading import harnesses, read
from tests.support.fuzzing import SOUND
from tests.support.harness_files import write_files

SEEDS = int(os.environ.get("BENCH_FUZZ_SEEDS", "4"))


def test_every_reader_has_a_sound_file_to_damage(tmp_path):
    sheets = [
        read(write_files(tmp_path / name, files) / single(files)) for name, files in SOUND.items()
    ]
    names = {each[0].facts.name for each in sheets} - {None}
    assert len(names) == len({*harnesses.OF_JSON, *harnesses.OF_TEXT} - {"aggregates"})


def single(files):
    return next(iter(files)) if len(files) == 1 else ""


def test_no_damage_gives_a_traceback_or_a_hang():
    command = [sys.executable, "-m", "tests.support.fuzzing", str(SEEDS)]
    run = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    cases = run.stdout.splitlines()
    assert run.returncode == 0, f"At {cases[-1:]}:\n{run.stderr[-3000:]}"
    assert len(cases) == SEEDS * len(SOUND)
