"""Two arms' pass-or-fail scores on the same items, in columns that all three tools read."""

import json
import random
from pathlib import Path

_CHANCE = {"old": 0.55, "new": 0.60}


def write_scores(folder: Path, items: int) -> None:
    """Each file has its own order of rows, as the output of a concurrent harness has."""
    chance = random.Random(items)
    difficulty = [chance.random() for _ in range(items)]
    for arm, level in _CHANCE.items():
        rows = [
            f"question-{number},{arm},{int(hard + chance.gauss(0, 0.1) < level)}\n"
            for number, hard in enumerate(difficulty)
        ]
        chance.shuffle(rows)
        (folder / f"{arm}.csv").write_text("item_id,model,score\n" + "".join(rows))


def write_answers(folder: Path, items: int) -> None:
    """The same scores, each with an answer that an audit can show."""
    write_scores(folder, items)
    for file in (folder / f"{arm}.csv" for arm in _CHANCE):
        header, *rows = file.read_text().splitlines()
        answered = (f"{row},answer {number}\n" for number, row in enumerate(rows))
        file.write_text(f"{header},answer\n" + "".join(answered))


def write_predictions(folder: Path, items: int) -> None:
    """A classifier's labels and scores, with counts for a ratio and a column for a mean."""
    chance = random.Random(items)
    labels = chance.choices(("spam", "ham"), (3, 7), k=items)
    for arm, level in _CHANCE.items():
        rows = []
        for number, label in enumerate(labels):
            score, words = chance.gauss(2 * level * (label == "spam"), 1), 1 + number % 40
            guess, edits = "spam" if score > 0.5 else "ham", chance.randint(0, words // 4)
            cells = (label, guess, f"{score:.4f}", int(guess == label), edits, words)
            rows.append(f"question-{number},{','.join(map(str, cells))}\n")
        chance.shuffle(rows)
        header = "item_id,label,guess,score,correct,edits,words\n"
        (folder / f"{arm}.csv").write_text(header + "".join(rows))


def write_board(folder: Path, arms: int, items: int, metrics: int, *, ranked: bool) -> None:
    """Arms spread over 30 points, and their experiment. Reference arms are not ranked."""
    chance = random.Random(items)
    difficulty = [chance.random() for _ in range(items)]
    columns = [f"score_{number}" for number in range(metrics)]
    for arm in range(arms):
        level = 0.4 + 0.3 * arm / arms
        scores = (
            ",".join(str(int(hard + chance.gauss(0, 0.2) < level)) for _ in columns)
            for hard in difficulty
        )
        rows = "".join(f"question-{number},{row}\n" for number, row in enumerate(scores))
        (folder / f"arm-{arm}.csv").write_text(f"item,{','.join(columns)}\n{rows}")
    role = {} if ranked else {"role": "reference"}
    board = {
        "model": "none",
        "state": "none",
        "arms": {f"arm-{arm}": role if arm else {} for arm in range(arms)},
        "baseline": "arm-0",
        "metrics": {column: {"better": "higher", "range": [0, 1]} for column in columns},
    }
    (folder / "bench.yaml").write_text(json.dumps({"experiments": {"board": board}}))
