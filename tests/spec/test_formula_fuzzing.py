"""Any text gives a formula or a refusal with its position, within a cap on memory and time.

The cases run in a process of their own, so that the caps do not touch pytest. BENCH_FUZZ_SEEDS
multiplies their number. The last line that the process prints is the seed that failed.
"""

import faulthandler
import json
import os
import random
import re
import resource
import subprocess
import sys

from benchledger.core.errors import InputError
from benchledger.spec.formula import parse_formula
from benchledger.spec.loading import parse_config

CASES = 1000 * int(os.environ.get("BENCH_FUZZ_SEEDS", "4"))
MOST_BYTES = 1024**3
MOST_SECONDS = 10
SOUND = (
    *("ratio(edits, words)", "f1(guess, label)", "recall(tp, fp, fn)", "macro_f1(y pred, y-true)"),
    *("auc(score, label)", "pass_at(5, reward)", """pass_all(2, "cost ($)")""", "ratio('a,b', c)"),
)
PIECES = (
    *"(),'\" \t\n\0+*/-.%@^[]{}\\09aé²٣İ\u2028\ud800",
    *("", "()", "1e999", "-1", "0001", "f1(", "a ", "status", "__import__('os')"),
)


def damaged(chance):
    text = chance.choice(SOUND)
    for _ in range(chance.randint(1, 3)):
        start = chance.randrange(len(text) + 1)
        piece = chance.choice(PIECES) * chance.choices([1, 2, 20_000], [90, 9, 1])[0]
        text = text[:start] + piece + text[start + chance.randrange(4) :]
    return text


def is_accepted(text):
    try:
        formula = parse_formula(text)
    except ValueError as error:
        assert 1 <= int(re.match(r"at character (\d+) ", str(error))[1]) <= len(text) + 1
        return False
    assert formula.columns and all(column in text for column in formula.columns)
    assert 1 <= int(formula.arguments.get("K", "1")) <= 1000
    return True


def is_declarable(text):
    experiment = {"model": "none", "arms": {"a": {}}, "metrics": {"m": {"formula": text}}}
    try:
        return bool(parse_config(json.dumps({"experiments": {"e": experiment}})))
    except InputError as error:
        assert all(problem.line for problem in error.problems)
        return False


def test_no_text_gives_a_traceback_or_a_hang():
    run = subprocess.run([sys.executable, __file__], capture_output=True, text=True)
    last = run.stdout.splitlines()[-1:]
    assert run.returncode == 0, f"At {last}:\n{run.stderr[-3000:]}"
    assert CASES / 50 < int(last[0]) < CASES / 2


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_DATA, (MOST_BYTES, MOST_BYTES))
    accepted = 0
    for seed in range(CASES):
        print(seed, flush=True)
        faulthandler.dump_traceback_later(MOST_SECONDS, exit=True)
        text = damaged(random.Random(seed))
        accepted += (is_valid := is_accepted(text))
        if seed % 20 == 0:
            assert not is_declarable(text) or is_valid or "\ud800" in text
    print(accepted)
