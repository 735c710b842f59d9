"""Fuzzes the short parse of an edited .td file, with the full parse as its judge.

python fuzz/fuzz_edits.py -max_total_time=600 -timeout=60 -len_control=0 -max_len=200
"""

import os
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["schedpred.frontend.td.incremental"]):
    import schedpred.frontend.td.incremental.update  # noqa: F401
    from schedpred.frontend.td.importer import import_model
    from schedpred.support.llvm_tools import find_tool

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.reimporting import by_the_full_parse, by_the_short_way, everything, small_target

FILES = ("Schedule.td", "A.td", "B.td", "BDetails.td", "C.td")


def fuzz(root, data):
    """Three bytes pick a file and some of its lines, and the rest takes their place."""
    file, start, count = data[:3].ljust(3, b"\0")
    path = root.with_name(FILES[file % len(FILES)])
    lines = path.read_text().splitlines(keepends=True)
    start %= len(lines)
    lines[start : start + count % 3] = [data[3:].decode(errors="surrogateescape")]
    texts = {path: "".join(lines)}
    if (short := everything(lambda: by_the_short_way(root, texts, None))) is not None:
        assert short == everything(lambda: by_the_full_parse(root, texts, None)), texts


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["XDG_CACHE_HOME"] = f"{scratch}/cache"
        include = Path(find_tool("llvm-tblgen")).resolve().parents[1] / "include"
        root = small_target(Path(scratch, "target"), include)
        import_model(root)
        (corpus := Path(scratch, "corpus")).mkdir()
        for number, name in enumerate(FILES):
            for place, line in enumerate(root.with_name(name).read_bytes().splitlines(True)):
                (corpus / f"{name}{place}").write_bytes(bytes([number, place, 1]) + line)
        replay = any(Path(each).is_file() for each in sys.argv[1:])
        atheris.Setup([*sys.argv, *([] if replay else [str(corpus)])], lambda d: fuzz(root, d))
        atheris.Fuzz()
