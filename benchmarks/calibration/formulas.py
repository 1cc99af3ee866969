"""How often the intervals of formulas hold the truth, for one arm's level and for a difference.

A result without an interval counts as a miss. The truth is computed here, on a million items.
"""

from functools import partial

import numpy as np
from rounds import Design
from scipy.stats import rankdata

from benchledger.analysis.questions import Question
from benchledger.analysis.rows import QuestionRows, RoundRows

ATTEMPTS = 4
EVERYONE = 1_000_000


def skills(rng, groups, spread, runs):
    """Each run's skill at each item: the item's ease, and the arm's own way with item and group."""
    ease = rng.normal(size=groups.size)
    own = {arm: rng.normal(size=groups.size) for arm in "ab"}
    of_group = {arm: spread * rng.normal(size=groups.max() + 1)[groups] for arm in "ab"}
    for arm in runs:
        luck = rng.normal(size=groups.size)
        yield 0.5 * (arm == "b") + 0.7 * ease + 0.5 * own[arm] + 0.5 * luck + of_group[arm]


def detector(rng, size, runs):
    """One item in five is positive, and the scores of positives spread more."""
    actual, blur = rng.random(size) < 0.2, rng.normal(size=size)
    for skill in runs:
        margin = (2 * actual - 1) * (0.8 + skill)
        score = margin + np.where(actual, 2, 1) * blur
        yield {"score": score, "p": (margin > 0).astype(int), "y": actual.astype(int)}


def classifier(rng, size, runs):
    """Four classes of unlike size."""
    actual = rng.choice(4, size, p=[0.4, 0.3, 0.15, 0.15])
    for skill in runs:
        yield {"p": (actual + (skill < -0.7) * rng.integers(1, 4, size)) % 4, "y": actual}


def recogniser(rng, size, runs):
    """Clips of very unlike length, and texts with a few entities each."""
    words, entities = np.ceil(rng.lognormal(2.5, 0.8, size)).astype(int), rng.poisson(2.5, size)
    for skill in runs:
        errors = 1 / (1 + np.exp(2 + skill))
        found = rng.binomial(entities, 1 - errors)
        counts = {"tp": found, "fp": rng.poisson(3 * errors), "fn": entities - found}
        yield {"edits": rng.binomial(words, errors), "words": words} | counts


def agent(rng, size, runs):
    """Costs are skewed, and higher where the task is hard."""
    for skill in runs:
        yield {"cost_usd": rng.lognormal(-0.3 * skill, 0.7), "solved": skill > -0.2}


def generator(rng, size, runs):
    """Answers are of very unlike length. Each takes a fixed time to start, and a time per token."""
    tokens = np.ceil(rng.lognormal(5, 0.8, size))
    for skill in runs:
        yield {"tokens": tokens, "seconds": (0.5 + tokens / 100) * rng.lognormal(-0.3 * skill, 0.2)}


def attempts(rng, size, runs):
    for skill in runs:
        yield {"passed": (skill[:, None] + rng.normal(size=(size, ATTEMPTS)) > 0).ravel()}


def f1(hits, predicted, actual):
    return 2 * hits.sum() / (predicted.sum() + actual.sum())


def macro_f1(p, y):
    return np.mean([f1((p == c) & (y == c), p == c, y == c) for c in range(4)])


def auc(score, y, **_):
    return (rankdata(score)[y == 1].mean() - (y.sum() + 1) / 2) / (y.size - y.sum())


def of_three(passed):
    return passed.reshape(-1, ATTEMPTS)[:, :3]


FORMULAS = {
    detector: {
        "precision": ("precision(p, y)", lambda p, y, **_: y[p == 1].mean()),
        "recall": ("recall(p, y)", lambda p, y, **_: p[y == 1].mean()),
        "f1": ("f1(p, y)", lambda p, y, **_: f1(p * y, p, y)),
        "auc": ("auc(score, y)", auc),
    },
    classifier: {"macro-f1": ("macro_f1(p, y)", macro_f1)},
    recogniser: {
        "wer": ("ratio(edits, words)", lambda edits, words, **_: edits.sum() / words.sum()),
        "count-f1": ("f1(tp, fp, fn)", lambda tp, fp, fn, **_: f1(tp, tp + fp, tp + fn)),
    },
    agent: {
        "cost": ("ratio(cost_usd, solved)", lambda cost_usd, solved: cost_usd.sum() / solved.sum())
    },
    attempts: {
        "pass-at": ("pass_at(3, passed)", lambda passed: of_three(passed).any(axis=1).mean()),
        "pass-all": ("pass_all(3, passed)", lambda passed: of_three(passed).all(axis=1).mean()),
    },
    generator: {
        "speed": ("ratio(tokens, seconds)", lambda tokens, seconds: tokens.sum() / seconds.sum())
    },
}


def holds(measure, truth):
    estimate = measure.estimate
    return bool(estimate and estimate.low is not None and estimate.low <= truth <= estimate.high)


def coverage(size, rng, _, order="ab", clusters=None, between=None):
    """`between` contrasts two like halves of the items, whose true gap is 0."""
    spread = 0.4 if clusters else 0.0
    groups = np.arange(size) % (clusters or size)
    cases = []
    for system, formulas in FORMULAS.items():
        whole = list(system(rng, EVERYONE, skills(rng, np.arange(EVERYONE), spread, "ab")))
        truths = {name: [truth(**arm) for arm in whole] for name, (_, truth) in formulas.items()}
        items = np.repeat(np.arange(size), ATTEMPTS if system is attempts else 1)
        metrics = {name: {"formula": f, "better": "higher"} for name, (f, _) in formulas.items()}
        keys = {"tagged": {"group": groups[items]}, "cluster": "group"} if clusters else {}
        keys = {"tagged": {"half": items % 2}} if between else keys
        cases.append((system, truths, Design(order, items, metrics=metrics, claims={}, **keys)))

    def simulate(rng):
        answers = {}
        for system, truths, design in cases:
            rows = RoundRows(design.round(system(rng, size, skills(rng, groups, spread, order))))
            for name, truth in truths.items():
                old, new = (0, 0) if between else truth
                level = QuestionRows(rows, Question(name, "b", between=between)).measured
                change = QuestionRows(rows, Question(name, "b", "a", between=between)).measured
                gap = np.log(new / old) if change.in_logs else new - old
                answers |= {f"{name}-level": holds(level, new), name: holds(change, gap)}
        return answers

    return simulate


COLUMNS = {
    "items_50": partial(coverage, 50),
    "items_235": partial(coverage, 235),
    "reruns": partial(coverage, 50, order="abab"),
    "clusters": partial(coverage, 200, clusters=10),
    "slices": partial(coverage, 100, between=({"half": "0"}, {"half": "1"})),
}
