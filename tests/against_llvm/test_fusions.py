"""Macro fusions, judged by llvm-tblgen's C++ for a small target and by libLLVM for RISC-V."""

import random
from collections import Counter

import pytest
from msgspec import structs

from schedpred import Inst, Operand, load
from schedpred.check import check_model
from schedpred.emit.cpp import emit_cpp
from schedpred.emit.td.writer import emit_tablegen
from schedpred.frontend.loading import load_model
from schedpred.query.fusion import as_machine_instr
from schedpred.target.riscv import UNCOMPRESSED
from support import fusions
from support.generated import tblgen
from support.libllvm import TRIPLES, llvm21, root_td

WRONG = """
def IsOdd : CheckFunctionPredicate<"isOdd", "isOdd">;
def TuneInverted : SimpleFusion<"inverted", "HasInverted", "", CheckOpcode<[LUI]>,
    CheckOpcode<[ADDI]>, [], [SecondFusionPredicateWithMCInstPredicate<IsOdd>]>;
def TuneNegated : SimpleFusion<"negated", "HasNegated", "", CheckOpcode<[LUI]>,
    CheckOpcode<[ADDI]>, [], [SecondFusionPredicateWithMCInstPredicate<CheckNot<IsOdd>>]>;
def TuneUnpaired : SingleFusion<"unpaired", "HasUnpaired", "", LUI, MULI>;
"""
# llvm-tblgen's C++ for these does not compile, or crashes.
BROKEN = """
def TuneLoaded : SimpleFusion<"loaded", "HasLoaded", "", CheckOpcode<[ADD]>,
    CheckAll<[CheckOpcode<[LOAD, ADDI]>, CheckFunctionPredicateWithTII<"isLoad", "isLoad">]>>;
let IsCommutable = true in
def TuneSwapped : Fusion<"swapped", "HasSwapped", "", [
  WildcardTrue, BothFusionPredicateWithMCInstPredicate<CheckOpcode<[ADD, SUB]>>,
  FirstInstHasSameReg<0, 1>]>;
def TuneEarly : SingleFusion<"early", "HasEarly", "", LUI, SLLI, TruePred, TruePred, [
  OneUse, TieReg<0, 1>, FirstFusionPredicateWithMCInstPredicate<CheckOpcode<[LUI]>>]>;
"""


def names_of(loaded):
    return [each.name for each in loaded.bound.fusions]


@pytest.fixture(scope="module")
def everything(llvm, tmp_path_factory):
    root = fusions.edited_duo(tmp_path_factory.mktemp("all"), more=WRONG + BROKEN)
    return fusions.duo(llvm, root, meanings=fusions.DUO_MEANINGS | fusions.CODE_MEANINGS)


@pytest.fixture(scope="module")
def compiled(llvm, everything, tmp_path_factory):
    """The program, and the fusions of its three builds."""
    compiling = fusions.edited_duo(tmp_path_factory.mktemp("tblgen"), more=WRONG)
    theirs = fusions.duo(llvm, compiling).bound
    kept = [each.node for each in theirs.fusions if each.name != "TuneUnpaired"]
    exported = fusions.edited_duo(tmp_path_factory.mktemp("export"))
    text = emit_tablegen(load_model(theirs.model.replaced(fusions=kept)))
    exported.with_name("DuoFusions.td").write_text(text)
    builds = {
        "ours": (emit_cpp(everything.bound), names_of(everything)),
        "tblgen": (tblgen(llvm, compiling, "-gen-macro-fusion-pred"), theirs.fusions.names()[::2]),
        "export": (tblgen(llvm, exported, "-gen-macro-fusion-pred"), [f.record for f in kept]),
    }
    return fusions.CompiledDuo(llvm, builds), {key: names for key, (_, names) in builds.items()}


@pytest.fixture(scope="module")
def blocks(everything):
    source = fusions.duo_blocks(random.Random(1), everything.bound)
    return [source.block() for _ in range(4000)]


@pytest.fixture(scope="module")
def python(everything, blocks):
    return list(fusions.our_answers(everything, fusions.as_mir(blocks)))


def disagreeing(python, cpp):
    rows = zip(python, cpp, strict=True)
    return {name for ours, theirs in rows for name in theirs if ours[name] != theirs[name]}


def test_the_seeded_pairs_give_every_fusion_both_answers(python):
    seen = Counter((name, digits[0]) for row in python for name, digits in row.items())
    for name in python[0]:
        assert seen[name, "1"] >= 10 and seen[name, "0"], name


def test_our_cpp_agrees_with_python(compiled, blocks, python):
    program, names = compiled
    assert disagreeing(python, program.answers("ours", names["ours"], blocks)) == set()


def test_tblgen_agrees_except_where_check_says_that_it_miscompiles(
    compiled, everything, blocks, python
):
    program, names = compiled
    theirs = program.answers("tblgen", names["tblgen"], blocks)
    assert disagreeing(python, theirs) == {"TuneInverted", "TuneUnpaired"}
    found = check_model(everything.bound, ["tblgen-miscompile", "read-before-wildcard"]).findings
    assert sorted(each.records[0] for each in found) == [
        "TuneEarly",
        "TuneInverted",
        "TuneLoaded",
        "TuneSwapped",
        "TuneUnpaired",
    ]


def test_tblgen_builds_the_export_as_it_is_meant(compiled, blocks, python):
    program, names = compiled
    assert "TuneInverted" in names["export"]
    assert disagreeing(python, program.answers("export", names["export"], blocks)) == set()


def test_our_cpp_is_safe_on_malformed_instructions(compiled, everything, blocks):
    seeded = random.Random(2)

    def damaged(inst):
        operands = list(inst.operands[: seeded.randrange(5)])
        if operands and inst.opcode != "DBG_VALUE" and seeded.random() < 0.5:
            other = seeded.choice([Operand("imm", 16), Operand("reg", "R1")])
            operands[seeded.randrange(len(operands))] = other
        return structs.replace(inst, operands=tuple(operands))

    broken = [[damaged(each) for each in block] for block in blocks[:2000]]
    program, names = compiled
    own = [each for each in names["ours"] if each != "TuneCoded"]  # Its C++ is the model's own.
    python = fusions.our_answers(everything, fusions.as_mir(broken))
    assert disagreeing(python, program.answers("ours", own, broken)) == set()


@pytest.fixture(scope="module")
def riscv():
    return load(root_td(21, "RISCV"), llvm_bin=llvm21().bin)


def test_riscv_against_libllvm(riscv, tmp_path):
    seeded = random.Random(3)
    source = fusions.riscv_blocks(seeded, riscv.bound)
    blocks = [source.block() for _ in range(100_000)]
    for block in blocks[::20]:
        if block[-1].operands[-1].kind == "imm":
            operands = (*block[-1].operands[:-1], Operand("symbol", "&s"))
            block[-1] = Inst(block[-1].opcode, operands, "mi")
    (file := tmp_path / "pairs.mir").write_text(fusions.as_mir(blocks))
    theirs = fusions.libllvm_answers(llvm21(), TRIPLES["RISCV"], riscv.bound, file)
    assert list(fusions.our_answers(riscv, file)) == theirs
    pairs = [row for row in theirs if "-" not in "".join(row.values())]
    true = Counter(name for row in pairs for name, digits in row.items() if digits[0] == "1")
    print(f"{len(pairs)} pairs, {len(theirs)} without a first instruction; true: {true}")
    assert len(pairs) >= 100_000 and true.total() > 15_000
    assert len(true) == 6 and min(true.values()) > 300


@pytest.mark.parametrize("version", [19, 20, 21])
def test_riscv_fusions_have_no_finding_and_survive_the_export(llvm, version):
    model = load(root_td(version, "RISCV"), llvm_bin=llvm.bin).bound
    assert len(model.fusions) == 6
    records = {name for each in check_model(model).findings for name in each.records}
    assert records.isdisjoint(model.fusions.names())
    assert emit_tablegen(model, ["generic-rv64"]).count(": SimpleFusion<") == 6


COMPRESSIBLE = """
    add a0, a0, a1; addi a0, a0, 1; addiw a0, a0, 1; addw a0, a0, a1; and a0, a0, a1; andi a0, a0, 1
    ebreak; fld fa0, 8(a0); fsd fa0, 8(a0); lbu a0, 1(a1); ld a0, 8(a1); lh a0, 2(a1); lhu a0, 2(a1)
    lui a0, 1; lui a0, 0xfffff; lw a0, 4(a1); mul a0, a0, a1; or a0, a0, a1; sb a0, 1(a1)
    sd a0, 8(a1); sext.b a0, a0; sext.h a0, a0; sh a0, 2(a1); slli a0, a0, 1; srai a0, a0, 1
    srli a0, a0, 1; sub a0, a0, a1; subw a0, a0, a1; sw a0, 4(a1); unimp; xor a0, a0, a1
    fld fa0, 8(sp); fsd fa0, 8(sp); ld a0, 8(sp); lw a0, 4(sp); sd a0, 8(sp); sw a0, 4(sp)
    addi a0, sp, 4; addi sp, sp, 64; beqz a0, 8; bnez a0, 8; j 8; jalr a0; jr a0; li a0, 1
    mv a0, a1; nop; not a0, a0; zext.b a0, a0; zext.h a0, a0; zext.w a0, a0
"""


def test_compressed_instructions_stand_for_what_llvm_mc_compressed(riscv):
    short = load(root_td(21, "RISCV"), llvm_bin=llvm21().bin, mattr="+c,+zcb").decode(COMPRESSIBLE)
    only_rv32 = {"C_JAL", "C_FLW", "C_FSW", "C_FLWSP", "C_FSWSP"}
    assert {each.opcode for each in short} == UNCOMPRESSED.keys() - only_rv32
    for own, long in zip(short, riscv.decode(COMPRESSIBLE), strict=True):
        assert as_machine_instr(riscv.bound, own) == as_machine_instr(riscv.bound, long)
    assert riscv.cpu("veyron-v1").fusions(b"\x05\x65", b"\x11\x05") == ["TuneLUIADDIFusion"]
