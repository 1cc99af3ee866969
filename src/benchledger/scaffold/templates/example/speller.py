"""The system under test."""

from difflib import get_close_matches
from pathlib import Path

WORDS = Path(__file__).with_name("words.txt").read_text(encoding="utf-8").split()


def correct(item, fuzzy):
    """Answer one row of the dataset. `fuzzy` comes from the arm's `params`."""
    if fuzzy:
        alike = get_close_matches(item["typed"], WORDS, cutoff=0)
    else:
        alike = [word for word in WORDS if word.startswith(item["typed"][:3])]
    return alike[0] if alike else item["typed"]
