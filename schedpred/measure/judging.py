"""From timings to answers. None is "undecided": noise may withhold an answer, but not change it.

Each pass over the opcodes gives one sample of each experiment, seconds after the last one.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from operator import sub

from schedpred.measure.experiments import CHAIN_LENGTHS

# So many passes must agree, and there must be so many of them for each that contradicts them.
QUORUM = 3
# A chain that is faster than this is bound by throughput: no execution unit is on its path.
ELIMINATED_BELOW = 0.6


def breaks_dependency(samples: Sequence[Sequence[float]]) -> bool | None:
    """A sample has the cycles of the four `dependency_kernels`."""
    votes = [_dependency_vote(*each) for each in samples if each]
    for answer in (True, False):
        if votes.count(answer) >= QUORUM * max(votes.count(not answer), 1):
            return answer
    return None


def _dependency_vote(delay: float, same: float, waiting: float, cut: float) -> bool | None:
    if min(delay, same, cut) <= 0 or waiting < 0.9 * delay or waiting - cut < 0.4 * delay:
        return None  # The controls do not separate, so the loop could not show either answer.
    if same < 0.7 * delay:
        return True
    return False if same > 0.9 * delay and same - cut > 0.4 * delay else None


def latency(bridges: Sequence[int], samples: Sequence[Sequence[float]]) -> int | None:
    """From the slowest source. A sample has the cycles of each `Chain`'s kernels, and `bridges`
    has the cycles to take off each chain's links."""
    votes = Counter(_latency_vote(bridges, each) for each in samples if each)
    for cycles, count in votes.items():
        others = sum(n for vote, n in votes.items() if vote not in (None, cycles))
        if cycles is not None and count >= QUORUM * max(others, 1):
            return cycles
    return None


def _latency_vote(bridges: Sequence[int], sample: Sequence[float]) -> int | None:
    """The first links of a chain and the later ones each give a figure. A fraction shows that
    something else set the pace, such as microcode or a full scheduler, and does not count."""
    figures = set()
    for place, (shorter, longer) in enumerate(pairwise(CHAIN_LENGTHS)):
        starts, ends = (sample[index :: len(CHAIN_LENGTHS)] for index in (place, place + 1))
        links = [
            (end - start) / (longer - shorter) for start, end in zip(starts, ends, strict=True)
        ]
        figures.add(_whole_cycles(max(map(sub, links, bridges))))
    figures.discard(None)
    return figures.pop() if len(figures) == 1 else None


def _whole_cycles(cycles: float) -> int | None:
    tolerance = 0.18 + 0.005 * cycles
    if -tolerance <= cycles < ELIMINATED_BELOW:
        return 0
    return round(cycles) if cycles > 0 and abs(cycles - round(cycles)) <= tolerance else None
