"""python fuzz/fuzz_mir.py -max_total_time=600

The MIR reader gives instructions or a SchedpredError, and what it read prints and reads back.
"""

from instruction_readers import fuzz

SEEDS = [
    'lr-split INLINEASM &"", sideeffect attdialect, regdef:GR32, def %0, reguse tiedto:$0, %1',
    "$eax = XOR32rr undef $eax(tied-def 0), $eax, implicit-def dead $eflags, debug-location !1",
    "%0:gr32, %n.sub_8bit:_(<2 x s32>) = nsw KILL %1(p0), _, -1 /* a, b */, i32 0 :: (load (s8))",
    'KILL target-flags(a, b) @"x, y" + 4, &s, %stack.0.a, %bb.1, %const.0 - 1, %subreg.sub_8bit',
    "KILL float 1.0, intpred(eq), shufflemask(0, undef), <mcsymbol a>, csr_64, !DIExpression()",
    "BUNDLE {\n  frame-setup CFI_INSTRUCTION offset $rbp, -16 ; c\n}",
    "--- |\n  ir\n...\n---\nregisters:\n  - { id: 0, class: gr8 }\nbody: |\n  bb.0:\n    KILL %0\n",
    "# Machine code for function f:\n0B\tbb.0:\n"
    '16B\t  INLINEASM &"a" [sideeffect], $0:[regdef], <regmask $bh>\n'
    "# End machine code for function f.",
]

if __name__ == "__main__":
    fuzz("mir", SEEDS)
