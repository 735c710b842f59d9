"""Seeded edits of LLVM's own models: the short way gives what the full parse gives.

Run with -s for the share of the edits that take the short way.
"""

import random
import re
from collections import Counter
from contextlib import suppress
from itertools import zip_longest

import pytest

from schedpred.frontend.td.importer import import_model
from schedpred.frontend.td.incremental import update
from schedpred.support.errors import SchedpredError
from support.libllvm import llvm21, root_td
from support.reimporting import (
    beside_the_cached_parse,
    by_the_full_parse,
    by_the_short_way,
    everything,
    untouched,
)

STATEMENT = r"^ *def ?: ?(?:InstRW|WriteRes|SchedAlias|ReadAdvance)<[^;{}]*>;\n"


def replace_one(seeded, text, pattern, new):
    """Outside comments. None if the pattern is not there."""
    found = [
        each
        for each in re.finditer(pattern, text, re.M)
        if "//" not in text[text.rfind("\n", 0, each.start()) + 1 : each.start() + 1]
    ]
    if not found:
        return None
    chosen = seeded.choice(found)
    return text[: chosen.start()] + new(chosen) + text[chosen.end() :]


def edits(seeded, path, text):
    """By kind, a function that gives the file's new text. `more` gains any new file."""
    more, serial = {}, f"Seeded{seeded.randrange(10**9)}"

    def one(pattern, new):
        return lambda: replace_one(seeded, text, pattern, new)

    def some(pattern):
        return seeded.choice(re.findall(pattern, text) or ["NoWrite"])

    def moved(found):
        more[path.with_name(f"{serial}.td")] = found[0]
        return f'include "{serial}.td"\n'

    def larger(found):
        return str(int(found[0]) + seeded.randint(1, 3))

    return more, {
        "field": one(r"(?:(?<=Latency = )|(?<=MicroOps = )|(?<=Size = ))\d+", larger),
        "number": one(r"(?<=[<, \[])\d+(?=[>,;\]])", larger),
        "write": one(r"(?<=InstRW<\[)\w+", lambda _: some(r"InstRW<\[(\w+)[],]")),
        "opcodes": one(r"(?<=\(instrs )\w+", lambda _: some(r"\(instrs (\w+)")),
        "predicate": one(
            r"\bCheck(?:Zero|Imm|IsReg)Operand<[^<>]*>", lambda f: f"CheckNot<{f[0]}>"
        ),
        "arm": one(r"(?<=SchedVar<)NoSchedPred", lambda _: "MCSchedPredicate<FalsePred>"),
        "comment": one(r"^def", lambda found: f"// {serial}\n\n{found[0]}"),
        "added rule": one(STATEMENT, lambda found: found[0] * 2),
        "added def": one(STATEMENT, lambda f: f"def {serial} : SchedWriteRes<[]>;\n{f[0]}"),
        "deleted rule": one(STATEMENT, lambda _: ""),
        "deleted def": one(r"^ *def \w+ *:[^;{}]*(?:;|\{[^{}]*\})\n", lambda _: ""),
        "new include": one(STATEMENT, moved),
        "broken": one(r"[;>]$|\bdef\b", lambda _: ""),
    }


def seeded_edit(seeded, path):
    more, makers = edits(seeded, path, path.read_text())
    for kind in seeded.sample(sorted(makers), len(makers)):
        if (text := makers[kind]()) is not None:
            return kind, more | {path: text}
    raise AssertionError(path)


@pytest.mark.parametrize(
    ("target", "count"), [("X86", 90), ("AArch64", 110), ("ARM", 60), ("RISCV", 50)]
)
def test_seeded_edits(target, count, monkeypatch):
    root, llvm_bin = root_td(21, target), llvm21().bin
    base = import_model(root, (), llvm_bin)
    seeded, files = random.Random(target), sorted(root.parent.glob("*Sched*.td"))
    # One full parse judges an edit of each file at once.
    monkeypatch.setattr(update, "MAX_UNITS", len(files))
    made, short = Counter(), Counter()

    def judge(batch):
        texts = {path: text for each in batch for path, text in each.items()}
        ours = everything(lambda: by_the_short_way(root, texts, llvm_bin))
        if ours is None or (isinstance(ours, str) and batch[1:]):
            judge(batch[::2])
            judge(batch[1::2])
        else:
            full = everything(lambda: by_the_full_parse(root, texts, llvm_bin))
            assert next(((a, b) for a, b in zip_longest(ours, full) if a != b), None) is None

    while made.total() < count:
        batch, spared = [], []
        for path in seeded.sample(files, min(len(files), count - made.total())):
            kind, texts = seeded_edit(seeded, path)
            made[kind] += 1
            if model := by_the_short_way(root, texts, llvm_bin):
                short[kind] += 1
                batch.append(texts)
                if len(batch) == 1:
                    untouched(base, model)
            elif kind != "broken" and not spared:
                with suppress(SchedpredError):
                    spared += untouched(base, beside_the_cached_parse(root, texts, llvm_bin))
        if batch:
            judge(batch)
    shares = ", ".join(f"{kind} {short[kind]}/{made[kind]}" for kind in sorted(made))
    print(f"\n{target}: {short.total()} of {made.total()} took the short way ({shares})")
    assert short.total() > count / 2
