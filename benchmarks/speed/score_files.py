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


def write_predictions(folder: Path, items: int) -> None:
    """Write the true and predicted labels of two classifiers."""
    chance = random.Random(items)
    labels = chance.choices(("spam", "ham"), (3, 7), k=items)
    for arm, level in _CHANCE.items():
        rows = []
        for number, label in enumerate(labels):
            is_flagged = chance.gauss(2 * level * (label == "spam"), 1) > 0.5
            rows.append(f"question-{number},{label},{'spam' if is_flagged else 'ham'}\n")
        chance.shuffle(rows)
        (folder / f"{arm}.csv").write_text("item_id,label,guess\n" + "".join(rows))


def write_board(folder: Path, arms: int, items: int) -> None:
    """Write the scores of arms that are spread over 30 points, and their experiment."""
    chance = random.Random(items)
    difficulty = [chance.random() for _ in range(items)]
    for arm in range(arms):
        level = 0.4 + 0.3 * arm / arms
        scores = (int(hard + chance.gauss(0, 0.2) < level) for hard in difficulty)
        rows = "".join(f"question-{number},{score}\n" for number, score in enumerate(scores))
        (folder / f"arm-{arm}.csv").write_text(f"item,score\n{rows}")
    board = {
        "model": "none",
        "state": "none",
        "arms": {f"arm-{arm}": {} for arm in range(arms)},
        "baseline": "arm-0",
        "metrics": {"score": {"better": "higher", "range": [0, 1]}},
    }
    (folder / "bench.yaml").write_text(json.dumps({"experiments": {"board": board}}))
