"""The real llvm-tblgen as the judge: its C++ for a small target, compiled and run."""

import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from schedpred import Meanings
from schedpred.frontend.loading import LoadOptions, load_model
from schedpred.query.answers import Evaluator
from support import predicates
from support.libllvm import HERE, oracle_line, oracle_source, parse_cost
from support.plugin import questions, subjects

TOY = HERE.parent / "data" / "toy" / "Toy.td"
PRELUDE = "namespace X86 = llvm::Toy;\n" + predicates.PRELUDE
# Toy.td has none of the registers that `widen` names.
TOY_PRELUDE = "\n".join(line for line in PRELUDE.splitlines() if "widen" not in line)
TOY_MEANINGS = predicates.MEANINGS | Meanings(
    helpers={
        "MI.getNumOperands() > 3": lambda inst: len(inst.operands) > 3,
        "isLoad": lambda inst: inst.opcode in ("LOAD", "LOADOP", "LOADM", "COPYN"),
    }
)

# A target with the opcodes and registers of `support.predicates`, which take any four operands.
BLANK = """
include "llvm/Target/Target.td"
let Namespace = "Toy" in {
  foreach name = ["EAX", "ECX", "RAX"] in
    def name : Register<name>;
  foreach name = ["XOR32rr", "ADD32ri", "LEA64r", "SHL32ri", @MORE@] in
    def name : Instruction {
      let OutOperandList = (outs);
      let InOperandList = (ins unknown:$a, unknown:$b, unknown:$c, unknown:$d);
    }
}
def GPR : RegisterClass<"Toy", [i32], 32, (add EAX, ECX, RAX)>;
defm : RemapAllTargetPseudoPointerOperands<GPR>;
def FeatureWide : SubtargetFeature<"wide", "HasWide", "true", "">;
def Core : SchedMachineModel { let CompleteModel = false; }
def : ProcessorModel<"narrow", Core, []>;
def : ProcessorModel<"wide", Core, [FeatureWide]>;
def Info : InstrInfo;
def Toy : Target { let InstructionSet = Info; }
"""


def blank_target(path, more_opcodes=("NOP",), text=""):
    path.write_text(BLANK.replace("@MORE@", ", ".join(f'"{op}"' for op in more_opcodes)) + text)
    return path


def copy_toy(folder):
    return shutil.copytree(TOY.parent, folder, dirs_exist_ok=True) / TOY.name


def imported(llvm, root=TOY, meanings=TOY_MEANINGS):
    return load_model(root, LoadOptions(llvm_bin=llvm.bin, meanings=meanings))


def tblgen(llvm, root, action, *options):
    command = [llvm.bin / "llvm-tblgen", action, "-I", root.parent, "-I", llvm.include, root]
    run = subprocess.run([*command, *options], capture_output=True)
    assert run.returncode == 0, run.stderr.decode()[:3000]
    return run.stdout.decode()


def register_tables(llvm, root):
    """LLVM 22 spreads them over several files."""
    with tempfile.TemporaryDirectory() as scratch:
        tblgen(llvm, root, "-gen-register-info", "-o", main := Path(scratch, "Registers.inc"))
        part = re.compile(r'#include ".*?(Registers\w+\.inc)"')
        return part.sub(lambda name: Path(scratch, name[1]).read_text(), main.read_text())


class Answers(NamedTuple):
    cost: tuple | str | None
    # By the names of `plugin.subjects`.
    tblgen: dict
    plugin: dict


class Generated:
    """LLVM's header assertions stay on, so a read of a wrong operand aborts."""

    def __init__(self, llvm, root, model, prelude=PRELUDE):
        self._model = model
        text = register_tables(llvm, root)
        text += tblgen(llvm, root, "-gen-instr-info") + tblgen(llvm, root, "-gen-subtarget")
        self.file = llvm.keep(text, ".inc")
        source = oracle_source("generated.cpp").replace("@GENERATED@", f'"{self.file}"')
        source = source.replace("@PRELUDE@", prelude)
        for form in ("mc", "mi"):
            # The mask that llvm-mca passes, of one bit.
            calls = "\n  ".join(questions(model, form, mask="APInt()"))
            source = source.replace(f"@{form.upper()}_QUESTIONS@", calls)
        self._program = llvm.build(source, "-w", compiler="clang++-22")

    @property
    def enums(self):
        return f'#define GET_REGINFO_ENUM\n#define GET_INSTRINFO_ENUM\n#include "{self.file}"'

    def ask(self, cpus, insts, plugin=None):
        """For each instruction and CPU: both of them, and the `Answers`."""
        form = insts[0].form
        run = subprocess.run(
            [self._program, form, ",".join(cpus), *([plugin] if plugin else [])],
            input="".join(f"{oracle_line(inst)}\n" for inst in insts),
            capture_output=True,
            text=True,
        )
        assert run.returncode == 0, run.stderr[-2000:]
        names = subjects(self._model, form)
        asked = [(inst, cpu) for inst in insts for cpu in cpus]
        for (inst, cpu), line in zip(asked, run.stdout.splitlines(), strict=True):
            own, ours = (part.split() for part in line.split("|"))
            cost = parse_cost(*own[:2])
            theirs = dict(zip(names, map(int, own[2:]), strict=True))
            yield inst, cpu, Answers(cost, theirs, dict(zip(names, map(int, ours), strict=False)))


def evaluated(evaluator: Evaluator, inst):
    """The hooks and TII predicates, under the names of `plugin.subjects`."""
    verdict = evaluator.verdict(inst)
    answers = verdict.hooks | {f"{name}()": each for name, each in verdict.predicates.items()}
    return {name: answers[name] for name in subjects(evaluator.model, inst.form) if name in answers}


def cost(evaluator: Evaluator, inst):
    """As the oracles report it."""
    found = evaluator.verdict(inst).resolution
    if not found.variants:
        return None
    return (
        "unresolved"
        if found.latency is None
        else (found.latency, found.uops, found.write_latencies)
    )
