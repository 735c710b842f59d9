"""Seeded code for macro fusions, our answers on it, and the answers of compiled C++."""

import shutil
import subprocess

from schedpred import Inst, Meanings, Operand, load
from schedpred.decode import format_inst
from schedpred.decode.batch import DEBUG_OPCODES, Decoded
from schedpred.decode.mir_uses import with_blocks_and_uses
from schedpred.query.fusion import PairScanner, fusion_result
from support.generated import register_tables, tblgen
from support.libllvm import HERE, oracle_source

DUO = HERE.parent / "data" / "duo" / "Duo.td"
DIGITS = {True: "1", False: "0", None: "?"}


def _is_odd(inst):
    return any(each.kind == "imm" and each.value & 1 for each in inst.operands[2:3])


EVEN_OFFSET = "if (SecondMI.getOperand(2).getImm() & 1) return false;"
CODE_MEANINGS = Meanings(fusion_code={EVEN_OFFSET: lambda first, second: not _is_odd(second)})
DUO_MEANINGS = Meanings(helpers={"isOdd": _is_odd, "isLoad": lambda inst: inst.opcode == "LOAD"})


def duo(llvm, root=DUO, **options):
    return load(root, llvm_bin=llvm.bin, **{"meanings": DUO_MEANINGS} | options)


def edited_duo(folder, *replacements, more=""):
    """A copy with each (old, new) replaced in its fusions or CPUs, and `more` at its end."""
    root = shutil.copytree(DUO.parent, folder, dirs_exist_ok=True) / DUO.name
    for old, new in replacements:
        file = next(p for p in (root.with_name("DuoFusions.td"), root) if old in p.read_text())
        file.write_text(file.read_text().replace(old, new, 1))
    root.write_text(root.read_text() + more)
    return root


class Blocks:
    """Basic blocks that start with a pair which one of the fusions nearly accepts."""

    def __init__(self, random, model, registers, immediates, others):
        self._random = random
        self._target = model.target
        self._fusions = model.fusions.all
        self._registers = registers
        self._immediates = immediates
        self._others = others
        self._virtuals = 0

    def _register(self, virtual_share):
        if self._random.random() >= virtual_share:
            return self._random.choice(self._registers)
        self._virtuals += 1
        return f"%{self._virtuals}"

    def _opcode(self, fusion, position):
        own = fusion.opcodes(position)
        likely = 0 < len(own) < len(self._target.opcodes) and self._random.random() < 0.9
        return self._random.choice(own if likely else self._others)

    def _inst(self, opcode, register):
        shape, operands = self._target.opcodes[opcode], []
        for index, info in enumerate(shape.operands):
            if not info.reg_class:
                operands.append(Operand("imm", self._random.choice(self._immediates)))
                continue
            name = register(index) if info.tied_to is None else operands[info.tied_to].value
            reg_class = "gpr" if name.startswith("%") else ""
            operands.append(Operand("reg", name, False, index < shape.num_defs, "", reg_class))
        operands += [Operand("reg", name, True, True) for name in shape.implicit_defs]
        return Inst(opcode, tuple(operands), "mi")

    def block(self, fusion=None):
        random = self._random
        fusion, share = fusion or random.choice(self._fusions), random.choice([0, 0, 0.5, 1])
        result = self._register(share)

        def in_first(index):
            return result if index == 0 or random.random() < 0.15 else self._register(share)

        def in_second(index):
            chances = [0.1 if result.startswith("%") else 0.8, 0.75, 0.25]
            return result if random.random() < chances[min(index, 2)] else self._register(share)

        first = self._inst(self._opcode(fusion, "first"), in_first)
        second = self._inst(self._opcode(fusion, "second"), in_second)
        use = Operand("reg", result, reg_class="gpr" if result.startswith("%") else "")
        debug = [Inst("DBG_VALUE", (use, Operand("imm", 0)), "mi")] if random.random() < 0.1 else []
        later = [Inst("KILL", (use,), "mi")] if random.random() < 0.15 else []
        return [first, *debug, second, *later]


def duo_blocks(random, model):
    others = ["LUI", "ADDI", "SLLI", "SRLI", "SUB", "LOAD", "NEG", "INSERT", "ADD", "XOR", "MULI"]
    return Blocks(random, model, ["R0", "R1", "R2"], [0, 1, 2, 3, 4, 15, 16, 16, 16, 17], others)


def riscv_blocks(random, model):
    others = [
        "LUI",
        "AUIPC",
        "ADDI",
        "ADDIW",
        "ADD",
        "ADDW",
        "SLLI",
        "SRLI",
        "SRAI",
        "LD",
        "LW",
        "SD",
        "XORI",
    ]
    immediates = [0, 0, 0, 32, 32, 32, 32, 48, 48, 48, 1, 31, 33, 47, 63]
    return Blocks(random, model, ["X10", "X11", "X12", "X0"], immediates, others)


def with_uses(block):
    numbered = [(line, Decoded(inst)) for line, inst in enumerate(block)]
    return [item.inst for _, item in with_blocks_and_uses(numbered, [])]


def as_mir(blocks, per_function=50):
    lines = []
    for number, block in enumerate(blocks):
        if number % per_function == 0:
            lines += ["---", f"name: f{number}", "isSSA: false", "body: |"]
        lines += [f"  bb.{number % per_function}:", *(f"    {format_inst(i)}" for i in block)]
    return "\n".join(lines) + "\n"


def our_answers(loaded, mir):
    """For each non-debug instruction and fusion, the digits that the C++ programs print."""
    model = loaded.bound
    for batch in PairScanner(model, [None], []).paired(loaded.read(mir, "mir"), everything=True):
        for item in batch.items:
            if item.inst.opcode not in DEBUG_OPCODES:
                paired = {each.name: each.holds for each in item.results}
                alone = {f.name: fusion_result(f, (None, item.inst)) for f in model.fusions}
                yield {
                    name: ("-" if item.previous is None else DIGITS[paired.get(name, False)])
                    + DIGITS[result.holds if result else False]
                    for name, result in alone.items()
                }


def _rows(command, names, text=None):
    run = subprocess.run(command, input=text, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr[-1500:]
    return [dict(zip(names, line.split(), strict=True)) for line in run.stdout.splitlines()]


def libllvm_answers(llvm, triple, model, mir_file):
    program = llvm.build(oracle_source("fusion_libllvm.cpp"), "-w")
    features = ",".join(each.feature for each in model.fusions)
    return _rows([program, triple, mir_file, features], [each.name for each in model.fusions])


class CompiledDuo:
    """`builds` has the C++ and the fusions of each build. LLVM's header assertions stay on."""

    def __init__(self, llvm, builds):
        tables = register_tables(llvm, DUO) + tblgen(llvm, DUO, "-gen-instr-info")
        sections, predicates, strict = [], [], {"ours": ["-Wall", "-Wextra"]}
        for build, (text, names) in builds.items():
            sections.append("#pragma clang diagnostic push")
            sections += [
                f'#pragma clang diagnostic error "{each}"' for each in strict.get(build, ())
            ]
            sections += [f"#define is{name} {build}_{name}" for name in names]
            for section in ("DECL", "IMPL"):
                sections.append(f"#define GET_Duo_MACRO_FUSION_PRED_{section}")
                sections.append(f'#include "{llvm.keep(text, ".inc")}"')
            sections += [f"#undef is{name}" for name in names]
            sections.append("#pragma clang diagnostic pop")
            predicates += [f'{{"{build}_{name}", {build}_{name}}}' for name in names]
        source = oracle_source("fusion_duo.cpp").replace("@BUILDS@", "\n".join(sections))
        source = source.replace("@TABLES@", f'"{llvm.keep(tables, ".inc")}"')
        source = source.replace("@PREDICATES@", ", ".join(predicates))
        self._program = llvm.build(source, compiler="clang++-22")

    def answers(self, build, names, blocks):
        def word(operand):
            if operand.kind == "imm":
                return f"i:{operand.value}"
            return f"def:{operand.value}" if operand.is_def else operand.value

        lines = ([" ".join([i.opcode, *map(word, i.operands)]) for i in each] for each in blocks)
        text = "".join("\n".join(each) + "\n\n" for each in lines)
        return _rows([self._program, *(f"{build}_{name}" for name in names)], names, text)
