"""llvm-mc judges the report's example of each opcode."""

import re
import subprocess

import pytest

from schedpred.frontend.loading import load_model
from schedpred.query.opcode_examples import OpcodeExamples
from support import libllvm

# By target: the modes to try, and the least share of examples that are whole.
TARGETS = {
    "X86": ([["-triple=x86_64"], ["-triple=i386"]], 1),
    "AArch64": ([["-triple=aarch64", "-mattr=+all"]], 0.99),
    "RISCV": (
        [
            ["-triple=riscv64", "-mattr=+v"],
            ["-triple=riscv32"],
            ["-triple=riscv64", "-mattr=+zdinx,+zhinx"],
        ],
        0.95,
    ),
    "ARM": (
        [
            ["-triple=armv8.6a", "-mattr=+fullfp16,+fp16fml"],
            ["-triple=thumbv8.1m.main", "-mattr=+mve.fp"],
            ["-triple=thumbv8.6a"],
            ["-triple=armv7a"],
        ],
        0.8,
    ),
}


@pytest.mark.parametrize("name", TARGETS)
def test_the_examples_assemble(name):
    model = load_model(libllvm.root_td(21, name))
    modes, least_whole = TARGETS[name]
    writer = OpcodeExamples(model)
    texts = set(filter(None, map(writer.text, model.target.opcodes)))
    whole = refused = sorted(each for each in texts if "<" not in each)
    for mode in modes:
        # A nop ends what the instruction before it asks of the next.
        source = "".join(f"{each}\nnop\n" for each in refused)
        command = [libllvm.llvm21().bin / "llvm-mc", *mode]
        run = subprocess.run(command, input=source, capture_output=True, text=True)
        assert "nop" in run.stdout
        errors = re.findall(
            r"<stdin>:(\d*[13579]):\d+: error: (?!instruction requires)", run.stderr
        )
        refused = [refused[int(line) // 2] for line in dict.fromkeys(errors)]
        if not refused:
            break
    print(f"{name}: {len(texts)} examples, {len(whole)} whole, refused: {refused}")
    assert len(whole) >= least_whole * len(texts)
    # Some opcodes exist for the disassembler alone, such as x86's `bswapw %ax`.
    assert len(refused) <= len(whole) / 200
