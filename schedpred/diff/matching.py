"""Matches the resources of two models by their structure, since their names mean nothing."""

from collections.abc import Callable, Hashable, Mapping
from collections.abc import Set as AbstractSet
from difflib import SequenceMatcher
from itertools import product

from msgspec import Struct

# Below this share of common uses, two resources match only if they are declared alike.
LEAST_OVERLAP = 0.3


class Role(Struct, frozen=True):
    """What a processor resource, functional unit or bypass is, apart from its name."""

    # Tokens that both sides share, such as the number of a pair of classes that holds it.
    uses: AbstractSet[Hashable]
    declared: Hashable = None
    # Its members, groups and Supers, each with the relation.
    neighbours: AbstractSet[tuple[str, str]] = frozenset()


Roles = Mapping[str, Role]


def match(old: Roles, new: Roles, is_exact: Callable[[dict[str, str]], bool]) -> dict[str, str]:
    """The new name of each old resource that has a counterpart.

    A name that both sides have stands for one resource, unless another matching leaves no
    difference at all. So exchanged names are seen through, and an edit is never taken for that.
    """
    shared = {name: name for name in old if name in new}
    by_name = _extended(shared, old, new)
    if not shared or is_exact(by_name):
        return by_name
    # Moving a write to an idle unit looks like an exchange of their names, and is meant as an edit.
    idle = {name: name for name in shared if not (old[name].uses and new[name].uses)}
    moved = any(old[name].uses != new[name].uses for name in shared.keys() - idle.keys())
    if moved and _profile(old) == _profile(new) and is_exact(free := _extended(idle, old, new)):
        return free
    return by_name


def _profile(roles: Roles) -> set[frozenset[Hashable]]:
    return {frozenset(role.uses) for role in roles.values()}


def _overlap(first: AbstractSet[Hashable], second: AbstractSet[Hashable]) -> float:
    common = len(first & second)
    return common / (len(first) + len(second) - common) if first or second else 1.0


def _extended(matched: dict[str, str], old: Roles, new: Roles) -> dict[str, str]:
    """Adds the best pair, one at a time, so that each choice among equals guides the next."""
    matched, taken = dict(matched), set(matched.values())
    scores: dict[tuple[str, str], float] = {}
    for before, after in product(old, (name for name in new if name not in taken)):
        if before not in matched:
            overlap = _overlap(old[before].uses, new[after].uses)
            alike = old[before].declared == new[after].declared
            if alike or overlap >= LEAST_OVERLAP:
                spelling = SequenceMatcher(None, before, after).ratio()
                scores[before, after] = 2 * overlap + (0.5 if alike else 0) + spelling / 10

    def score(pair: tuple[str, str]) -> float:
        before = {(how, matched[n]) for how, n in old[pair[0]].neighbours if n in matched}
        after = {(how, name) for how, name in new[pair[1]].neighbours if name in taken}
        return scores[pair] + _overlap(before, after)

    while scores:
        before, after = max(scores, key=score)
        matched[before] = after
        taken.add(after)
        scores = {pair: n for pair, n in scores.items() if pair[0] != before and pair[1] != after}
    return matched
