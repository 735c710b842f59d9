"""python fuzz/fuzz_pasted_text.py -max_total_time=600

What reads listings, hex dumps and assembly before llvm-mc does gives a result or a SchedpredError,
and keeps each line on its line.
"""

from contextlib import suppress

import atheris

with atheris.instrument_imports(include=["schedpred.decode"]):
    from schedpred.decode import asm_script, foreign_syntax, hex_dumps, listing, subtargets

from instruction_readers import fuzz_with

from schedpred.decode.source import DecodeOptions, open_source
from schedpred.decode.triples import ARCHITECTURES
from schedpred.support.errors import SchedpredError
from schedpred.target.packing import shipped_target

SEEDS = [
    "0000000000001129 <f(int)>:\n  1129:\tf0 ff 07 \tlock incl (%rdi)  # 4014 <g>\n  112c:\t01\n",
    "Dump of assembler code for function f:\n=> 0x1162 <+57>:\tjne    0x114e <f+37>\n",
    "Percent\n 69.74  25:   xor    %rsi,g\n            ↑ jne    25\n",
    " Percent |\n    0.00 :   1168:   cs nopw 0x0(%rax)\n",
    "00000000: 31c0 90   1..\n0x10 <f>:\t0x31\t0xc031\n10: \\x31 90h",
    "00000000  31 c0 90   |1..|\n00000003\n",
    "0000000 c031 0090\n0000003\n",
    "a::b<int>(c*) const:\n  call n::f(int)@PLT\n  lea rax, [rip + vtable for A<int>+16]\n",
    ".macro m a\n.rept 2\n.if \\a\n.endif\n.endr\n.endm\nm 1\n/* a\n*/",
    '\t.section\t.debug_info\n\t.byte\t1 # a\n\t.asciz\t"b"\n.Linfo_string1:\n\t.long\t2\nnop\n',
]
X86 = shipped_target("X86")


def run(content):
    with suppress(SchedpredError), open_source(content, "") as source:
        listing.recognises(source, X86)
        hex_dumps.looks_like_hex(source.opening)
        subtargets.options_for_text(X86, DecodeOptions(), source.opening)
        lines = list(source.lines()) or [""]
        script = asm_script.Script(ARCHITECTURES["X86"])
        script.add("\n".join(lines))
        assert len(script.entry_of_line) == len(lines)
        assert "".join(script.entries).count("\n") == 2 * len(script.entries)
        assert foreign_syntax.from_xcoff("\n".join(lines)).count("\n") == len(lines) - 1
        assert all("\n" not in foreign_syntax.repaired(line, ()) for line in lines)
        for row in listing.read_rows(source, lines, X86):
            bytes.fromhex(row.encoding)
            assert "\n" not in listing.as_assembly(row.text, X86)
    with suppress(SchedpredError), open_source(content, "") as source:
        list(hex_dumps.read_groups(source, words=True))


if __name__ == "__main__":
    fuzz_with(run, SEEDS)
