"""Scheduling classes of small targets, against the tables of the real `-gen-subtarget`."""

import re
from collections import Counter
from itertools import product

import pytest

from schedpred.frontend.loading import LoadOptions, load_model
from schedpred.sema.sched_class import Status
from support.mini import MINI, save_mini
from support.random_schedules import CONDITIONS, OPCODES, random_target_part
from support.subtarget_tables import Tables, TblgenError, generate


def load(llvm, folder, text):
    root = save_mini(folder, text)
    return root, load_model(root, LoadOptions(llvm_bin=llvm.bin))


def our_class(tree, truths):
    def holds(arm):
        return arm.case.is_default() or truths[arm.case.predicate.code]

    return next(leaf.sched_class for leaf in tree.leaves if all(map(holds, leaf.choices)))


def their_class(arms, truths):
    def value(code):
        python = re.sub(r"p\d", lambda name: str(truths[name[0]]), code)
        return "False" not in python

    return next(leaf for tests, leaf in arms if all(value(c) == holds for c, holds in tests))


def figures(found, machine):
    if found.status is Status.INVALID:
        return ("invalid",)
    flags = found.begin_group, found.end_group, found.retire_ooo
    return (
        (found.uops, *flags, pytest.approx(machine.rthroughput(found)), *found.write_latencies),
        *sorted((name, release, acquire) for name, acquire, release in found.resources),
    )


def compare(llvm, folder, text, opcodes):
    """Returns how many classes of each kind were compared."""
    root, model = load(llvm, folder, text)
    tables, seen = Tables(generate(llvm.bin / "llvm-tblgen", root, [llvm.include])), Counter()
    cases = [dict(zip(CONDITIONS, each, strict=True)) for each in product([False, True], repeat=3)]
    for sched_model in model.sched_models:
        theirs, pairs = tables.model(tables.cpus[sched_model.cpus[0]]), set()
        for opcode in opcodes:
            tree, arms = sched_model.resolve(opcode), theirs.arms(tables.opcodes[opcode])
            for truths in cases if arms[1:] or tree.branches else cases[:1]:
                ours, expected = our_class(tree, truths), their_class(arms, truths)
                where = sched_model.cpus[0], opcode, truths, ours.reason
                assert figures(ours, sched_model.machine) == expected.figures, where
                seen[ours.status, bool(tree.branches)] += 1
                if ours.status is Status.VALID:
                    pairs.add((ours, expected))
        assert_same_forwarding(pairs)
    return seen


def assert_same_forwarding(pairs):
    """Every use of every class, after every write. LLVM numbers the writes that we name."""
    ids = {each for a, b in pairs for each in zip(a.write_ids, b.write_ids, strict=True)}
    for (ours, theirs), (name, number), use in product(pairs, ids, range(6)):
        entries = (n for at, write, n in theirs.advances if at == use and write in (0, number))
        assert ours.advance(use, name) == next(entries, 0), (ours, use, name)


@pytest.mark.parametrize("seed", range(2))
def test_random_models(llvm, tmp_path, seed):
    seen = compare(llvm, tmp_path, MINI + random_target_part(seed, models=25), OPCODES)
    assert min(seen[each] for each in product([Status.VALID, Status.INVALID], [False, True])) > 20


def little(*lines):
    bare = "def Undefined : SchedWrite; def Unread : SchedRead;"
    return "\n".join([MINI, bare, "let SchedModel = LittleModel in {", *lines, "}"])


def test_micro_ops_after_an_unsupported_write_wrap_around(llvm, tmp_path):
    text = little(
        "def Three : SchedWriteRes<[]> { let NumMicroOps = 3; }",
        "def : InstRW<[WriteVec, Three], (instrs MOV)>;",
    )
    compare(llvm, tmp_path, text, ["MOV"])
    [leaf] = load(llvm, tmp_path, text)[1].sched_model("little").resolve("MOV").leaves
    assert (leaf.sched_class.status, leaf.sched_class.uops) == (Status.VALID, 2)


def test_an_unsupported_read_makes_the_class_invalid(llvm, tmp_path):
    text = little(
        "def Never : SchedReadAdvance<1> { let Unsupported = true; }",
        "def : InstRW<[WriteALU, Never], (instrs MOV)>;",
    )
    assert compare(llvm, tmp_path, text, ["MOV"])[Status.INVALID, False] == 1


@pytest.mark.parametrize(
    "lines",
    [
        "def Early : SchedReadAdvance<7>; let SchedModel = BigModel in\n"
        "def : SchedAlias<ReadAfterLoad, Early>;",
        "def Early : SchedReadAdvance<7> { let SchedModel = LittleModel; }\n"
        "let SchedModel = BigModel in def : SchedAlias<ReadAfterLoad, Early>;",
    ],
)
def test_an_alias_is_found_through_its_targets_model(llvm, tmp_path, lines):
    compare(llvm, tmp_path, MINI + lines, ["ADDrm", "MOV"])
    [leaf] = load(llvm, tmp_path, MINI + lines)[1].sched_model("little").resolve("ADDrm").leaves
    assert leaf.sched_class.advance(0, "") == 7


@pytest.mark.parametrize(
    ("lines", "opcode", "reason"),
    [
        ("def : InstRW<[Undefined], (instrs MOV)>;", "MOV", "no WriteRes"),
        ("def : InstRW<[WriteALU, Unread], (instrs MOV)>;", "MOV", "no ReadAdvance"),
        ("def : WriteRes<WriteStore, []>;", "ST8", "2 WriteRes"),
        ("def : ReadAdvance<ReadAfterLoad, 1>;", "ADDrm", "2 ReadAdvance"),
        ("def : SchedAlias<WriteStore, LittleDivide>;" * 2, "ST8", "alias"),
        ("def : ItinRW<[WriteALU], [IIC_Div]>;", "DIV", "2 ItinRWs"),
        (
            "def : InstRW<[WriteMul], (instrs ST8, ST16)>; def : InstRW<[WriteALU], (instrs ST8)>;",
            "ST8",
            "overlap",
        ),
        (
            "def W : SchedWriteRes<[LittleALU]> { let ReleaseAtCycles = [1, 2]; }"
            "def : InstRW<[W], (instrs MOV)>;",
            "MOV",
            "2 in its ReleaseAtCycles",
        ),
        (
            "def W : SchedWriteRes<[LittleALU]> { let AcquireAtCycles = [2]; }"
            "def : InstRW<[W], (instrs MOV)>;",
            "MOV",
            "acquires",
        ),
    ],
)
def test_what_llvm_tblgen_rejects_is_unknown(llvm, tmp_path, lines, opcode, reason):
    root, model = load(llvm, tmp_path, little(lines))
    with pytest.raises(TblgenError):
        generate(llvm.bin / "llvm-tblgen", root, [llvm.include])
    [leaf] = model.sched_model("little").resolve(opcode).leaves
    assert (leaf.sched_class.status, leaf.sched_class.latency) == (Status.REJECTED, None)
    assert reason in leaf.sched_class.reason
    assert model.sched_model("little").resolve("LD8").leaves[0].sched_class.latency == 3
    assert model.sched_model("big").resolve(opcode).leaves[0].sched_class.status is Status.VALID


def test_an_alias_to_a_bare_write_breaks_the_models_that_lack_it(llvm, tmp_path):
    root, model = load(llvm, tmp_path, little("def : SchedAlias<WriteStore, WriteBase>;"))
    with pytest.raises(TblgenError, match="does not have a field named `SchedModel'"):
        generate(llvm.bin / "llvm-tblgen", root, [llvm.include])
    assert model.sched_model("big").resolve("ST8").leaves[0].sched_class.status is Status.REJECTED
