"""python fuzz/fuzz_mcinst.py -max_total_time=600

The MCInst reader gives instructions or a SchedpredError, and what it read prints and reads back.
"""

from instruction_readers import fuzz

SEEDS = [
    "<MCInst #1 XOR32rr <MCOperand Reg:EAX> <MCOperand Reg:22> <MCOperand Reg:>>",
    "\tlock\t\tincl\t(%rax) # <MCInst #1 INC32m\n #  <MCOperand Imm:-1>\n #  <MCOperand Reg:0>>",
    '\tpush "a>" // encoding: [0x1]\n // <MCInst #2 PUSH64i32\n //  <MCOperand Expr:"a>">>2>>',
    '\t.ascii "<MCInst #1 NOOP>"\na:\nb = 1\n\trep # <MCInst #3 REP_PREFIX>',
    "noprefix <MCInst NOOP <MCOperand SFPImm:1.5> <MCOperand Inst:(<MCInst 9>)>>",
]

if __name__ == "__main__":
    fuzz("mcinst", SEEDS)
