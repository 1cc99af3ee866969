"""False wins under the default order, which confirms a result, beside its first three runs."""

from functools import partial

from populations import ITEMS, passes
from rounds import Design
from verdicts import STANDARD_ERROR


def rounds(shock, gain, rng, design):
    """Draw one round. Return its result after three runs, and when it is sealed, and its runs."""
    # Confirming runs the arm again, and then both once more.
    is_arm = [0, 1, 0, 1, 1, 0]
    runs = passes(rng, [0.5 + gain * arm + rng.normal(0, shock * STANDARD_ERROR) for arm in is_arm])
    sealed, count = design.confirmed(runs)
    return design.judge(runs[:3]) if count > 3 else sealed, sealed, count


def improved(shock, gain, *_):
    design = Design("aba", range(ITEMS))

    def simulate(rng):
        first, sealed, _ = rounds(shock, gain, rng, design)
        return {"three-runs": first.held, "confirmed": sealed.held}

    return simulate


def more_runs(*_):
    design = Design("aba", range(ITEMS))
    return lambda rng: {"three-runs": False, "confirmed": rounds(0, 0, rng, design)[2] > 3}


COLUMNS = {
    **{f"shock_{size}": partial(improved, size, 0) for size in (0, 1, 2, 5)},
    "power": partial(improved, 0, 0.08),
    "more_runs": more_runs,
}
