"""From timings to answers."""

import pytest

from schedpred.measure.experiments import CHAIN_LENGTHS
from schedpred.measure.judging import breaks_dependency, latency

# The cycles of the multiplies alone, the loop, the control that waits, and the one that is cut.
BREAKS, WAITS = [36.0, 5.4, 43.0, 6.1], [36.0, 43.1, 43.0, 6.1]


@pytest.mark.parametrize(
    ("samples", "answer"),
    [
        ([BREAKS] * 3, True),
        ([WAITS] * 3, False),
        ([BREAKS] * 2, None),
        ([BREAKS, BREAKS, [], BREAKS], True),
        # An interrupted pass is outvoted, but only by three to one.
        ([BREAKS, WAITS, BREAKS], None),
        ([BREAKS, WAITS, BREAKS, BREAKS], True),
        ([BREAKS] * 5 + [WAITS] * 2, None),
        # Between the two controls.
        ([[36.0, 29.0, 43.0, 6.1]] * 9, None),
        # The control does not wait either, so the chain misses the instruction.
        ([[36.0, 5.4, 6.0, 6.1]] * 9, None),
        # The instruction alone is as slow as the chain, and would be so as an idiom too.
        ([[36.0, 60.0, 61.0, 58.0]] * 9, None),
        ([[36.0, -2.0, 43.0, 6.1]] * 9, None),
    ],
)
def test_dependencies(samples, answer):
    assert breaks_dependency(samples) is answer


def chain(early, late=None):
    """A sample whose first links and later links take these cycles."""
    first, second, third = CHAIN_LENGTHS
    middle = 20 + early * (second - first)
    return [20, middle, middle + (early if late is None else late) * (third - second)]


@pytest.mark.parametrize(
    ("samples", "bridges", "cycles"),
    [
        ([chain(3.02), chain(2.97), chain(3.1)], [0], 3),
        ([chain(3), chain(3)], [0], None),
        ([chain(3), chain(4), chain(3)], [0], None),
        ([chain(3), chain(4), chain(3), chain(3)], [0], 3),
        ([chain(0.0, 0.25)] * 3, [0], 0),
        ([chain(0.7)] * 9, [0], None),
        ([chain(-1)] * 9, [0], None),
        ([chain(2.5)] * 9, [0], None),
        # haddps on Zen 5, whose later links fill the scheduler.
        ([chain(4.03, 4.45)] * 3, [0], 4),
        ([chain(2, 3)] * 9, [0], None),
        # The slowest source counts, without its bridge.
        ([chain(3) + chain(5)] * 3, [0, 1], 4),
    ],
)
def test_latencies(samples, bridges, cycles):
    assert latency(bridges, samples) == cycles
