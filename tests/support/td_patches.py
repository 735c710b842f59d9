"""Applies seeded edits to a copy of a target, and asks llvm-tblgen what they change.

Its answers are kept from run to run in the folder $SCHEDPRED_JUDGE_CACHE, if that is set.
"""

import hashlib
import os
import re
import shutil
from collections import Counter
from pathlib import Path

from support.subtarget_tables import Tables, TblgenError, generate
from support.td_mutations import KINDS, Editor, unrenamed

# These reach other models than that of the file, so few patches have them.
FAR_REACHING = ("cpu_model", "opcode_write")


class Patcher:
    """Makes one patch after another. Each has an edit for every scheduling file."""

    def __init__(self, random, tblgen, root, include, scratch):
        self.random, self.tblgen, self.include = random, tblgen, include
        self.texts = {file.name: file.read_text() for file in sorted(root.parent.glob("*.td"))}
        self.root = shutil.copytree(root.parent, scratch / "patched") / root.name
        self.made = Counter()
        self.original = self._tables({})

    def _tables(self, patch):
        for name, text in (self.texts | patch).items():
            self.root.with_name(name).write_text(text)
        key = hashlib.sha256(repr((str(self.tblgen), self.texts | patch)).encode()).hexdigest()
        kept = Path(os.environ.get("SCHEDPRED_JUDGE_CACHE", self.root.parent), key)
        if (error := kept.with_suffix(".error")).exists():
            raise TblgenError(error.read_text())
        if not kept.exists():
            try:
                kept.write_text(unrenamed(generate(self.tblgen, self.root, [self.include])))
            except TblgenError as rejection:
                error.write_text(str(rejection))
                raise
        return Tables(kept.read_text())

    def _edit(self, name, kinds):
        """The rarest kind of edit that has a place in this file."""
        editor = Editor(self.random, self.texts[name])
        order = sorted(kinds, key=lambda kind: self.made[kind] + 2 * self.random.random())
        for kind in order:
            if kind == "renamed":
                others = " ".join(text for other, text in self.texts.items() if other != name)
                if text := editor.renamed(set(re.findall(r"\w+", others))):
                    return kind, text
            elif kind == "renamed with a slip":
                if renamed := self._edit(name, ["renamed"]):
                    slip = self.random.choice(["latency", "port", "stage_unit", "valid_writes"])
                    if text := getattr(Editor(self.random, renamed[1]), slip)():
                        return kind, text
            elif (text := getattr(editor, kind)()) not in (None, editor.text):
                return kind, text
        return None

    def patch(self, far_reaching):
        """The kind of edit by file, and the tables of the patched target."""
        local = [kind for kind in KINDS if kind not in FAR_REACHING]
        local += ["renamed", "renamed with a slip"]
        edits, wanted = {}, list(FAR_REACHING if far_reaching else ())
        for name in self.random.sample(list(self.texts), len(self.texts)):
            kinds = local if re.search("Sched|InstrResources", name) else wanted
            if kinds and (edit := self._edit(name, kinds)):
                kind, text = edit
                edits[name] = kind, text
                self.made[kind] += 1
                wanted = [each for each in wanted if each != kind]
        while True:
            try:
                tables = self._tables({name: text for name, (_, text) in edits.items()})
                return {name: kind for name, (kind, _) in edits.items()}, tables
            except TblgenError as error:
                # Some edits break a rule of llvm-tblgen's, such as that on overlapping groups.
                blamed = [name for name in edits if re.search(rf"{name}:\d+:\d+:", str(error))]
                risky = [
                    n for n, (kind, _) in edits.items() if re.search("group|instrw|opc|cpu", kind)
                ]
                for name in blamed or risky or list(edits)[:1]:
                    self.made[edits.pop(name)[0]] -= 1
