"""Tags are searched block by block."""

import pytest

from schedpred.frontend.td.tags import TagIndex
from schedpred.support.errors import Location


@pytest.mark.parametrize("count", [0, 1, 700, 5000])
def test_every_place_of_every_name_is_found(count):
    names = sorted(f"Write{number}" for number in range(count))
    lines = [f"{name}\t./{file}\t{at + 1}\n" for at, name in enumerate(names) for file in "AB"]
    index = TagIndex("".join(["!_TAG_FILE_FORMAT\t1\n", "!_TAG_FILE_SORTED\t1\n", *lines]).encode())
    for at, name in enumerate(names):
        assert index.places(name) == [Location("A", at + 1), Location("B", at + 1)]
    assert [index.places(name) for name in ("A", "Write", "Write1x", "Z")] == [[]] * 4
