"""From bytes to answers, against libLLVM 22's disassembler and scheduling models."""

import pytest

import schedpred
from schedpred import Inst, ast
from support.libllvm import oracle_line
from support.reading import ask_readers

ENCODINGS = 100_000


@pytest.mark.parametrize(("name", "cpus"), [("znver", ["znver3", "znver4"]), ("exynos_m3", [])])
def test_seeded_encodings_of_every_opcode_under_a_write_variant(llvm, name, cpus):
    model = schedpred.load(name)
    target, panel = model.bound.target, model.panel(cpus)
    wanted = {
        opcode
        for sched_model in model.bound.sched_models
        for opcode, tree in sched_model.variant_trees.items()
        if any(isinstance(each, ast.SchedWriteVariant) for each in tree.rule.listed())
        and "isPseudo" not in target.opcodes[opcode].attributes
    }
    lines = ask_readers(target.name, "walk", ENCODINGS, input=" ".join(sorted(wanted)))
    codes, theirs = zip(*(line.split(" ", 1) for line in lines), strict=True)
    insts = model.decode("\n".join(codes), "hex")
    assert len(set(codes)) >= ENCODINGS
    assert [oracle_line(Inst(inst.opcode, inst.operands)) for inst in insts] == list(theirs)
    # LEA32r exists in 32-bit mode only.
    assert wanted - {inst.opcode for inst in insts} <= {"LEA32r"}

    distinct, arms = list(set(insts)), set()
    for inst, said in zip(distinct, llvm.ask(target.name, panel.cpus, distinct), strict=True):
        for cpu, verdict in zip(panel.cpus, panel.verdicts(inst), strict=True):
            found = verdict.resolution
            cost = (found.latency, found.uops, found.write_latencies) if found.variants else None
            assert cost == said[cpu].cost, (cpu, inst)
            assert verdict.hooks.items() <= said[cpu].hooks.items(), (cpu, inst)
            arms.update(found.variants)
    assert len(arms) >= 21
