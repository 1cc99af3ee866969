"""Answers questions across rounds: holdout looks, siblings and loosened thresholds."""
