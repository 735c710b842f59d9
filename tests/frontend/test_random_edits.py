"""After any history of edits, each answer is that of full parses with an empty cache."""

import os
from functools import cache

import msgspec
import pytest

from schedpred.check import check_model
from schedpred.check.cache import CheckCache
from schedpred.diff import formats, sides
from schedpred.frontend.loading import LoadOptions, load_model
from schedpred.frontend.td.importer import EXPLAIN_VARIABLE, import_model
from schedpred.support.errors import SchedpredError
from support.edit_histories import INSTRUCTIONS, History
from support.reimporting import (
    Edited,
    by_the_full_parse,
    by_the_short_way,
    everything,
    small_target,
)

NO_LLVM = "/nonexistent"
SEEDS = range(*map(int, os.environ.get("SCHEDPRED_EDIT_SEEDS", "0:10").split(":")))
STEPS = 8
OPTIONS = [
    {},
    {},
    {},
    {"cpus": ["a"]},
    {"cpus": ["b", "c"]},
    {"ignore": ["unused-resource"]},
    {"select": ["build-error", "dead-arm"]},
]


def answers(old, new, options, check_cache):
    def diff():
        both = sides.Sides(load_model(old), load_model(new), options.get("cpus", []))
        return msgspec.json.decode(formats.as_json(sides.review(both, 10, [], False, NO_LLVM)))

    def check(base):
        found = check_model(
            load_model(new), base=base, llvm_bin=NO_LLVM, cache=check_cache, **options
        )
        return msgspec.to_builtins(found)

    def attempt(work):
        try:
            return work()
        except SchedpredError as error:
            return str(error)

    return {
        "model": everything(lambda: new),
        "diff": attempt(diff),
        "check": attempt(lambda: check(None)),
        "check --base": attempt(lambda: check(load_model(old))),
    }


@pytest.mark.parametrize("seed", SEEDS)
def test_the_cache_changes_no_answer(seed, tmp_path, llvm, monkeypatch, capsys):
    monkeypatch.setenv(EXPLAIN_VARIABLE, "1")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    root = small_target(tmp_path / "target", llvm.include)
    root.with_name("Instructions.td").write_text(INSTRUCTIONS)
    target = root.parent / "llvm/Target/Target.td"
    target.write_text(target.read_text().replace("int Size", "string AsmString = NAME; int Size"))
    history = History(seed)
    chance = history.random

    def sources(files, root_comment=""):
        texts = {root.with_name(f"{m}.td"): file.text(m) for m, file in files.items()}
        return (*texts.items(), (root, root.read_text() + root_comment))

    @cache
    def afresh(texts):
        return by_the_full_parse(root, dict(texts), llvm.bin)

    states, short_ways = [history.first], 0
    base = now = sources(history.first)
    for step in range(STEPS):
        is_committed, is_undone, edits_root = (chance.random() < p for p in (0.5, 0.1, 0.2))
        base = now if is_committed else base
        states.append(chance.choice(states) if is_undone else history.edited(states[-1]))
        now = sources(states[-1], f"// {step}\n") if edits_root else sources(states[-1])
        options = chance.choice(OPTIONS)
        if now == base:
            continue
        old = import_model(root, (), llvm.bin, Edited(dict(base)))
        new = by_the_short_way(root, dict(now), llvm.bin)
        short_ways += new is not None
        new = new or import_model(root, (), llvm.bin, Edited(dict(now)))
        cached = answers(old, new, options, CheckCache(LoadOptions()))
        for question, expected in answers(afresh(base), afresh(now), options, None).items():
            assert cached[question] == expected, f"{question} at step {step}"
    assert short_ways or "an alias has an alias" in capsys.readouterr().err
