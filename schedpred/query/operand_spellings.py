"""How LLVM's assemblers spell a plain operand of each type, for the examples of opcodes.

A rule is a pattern for the whole name of a type, and a text. In the text, `\\1` is a group of the
pattern, `{r}` the operand's register and `{n}` that register's number.
`{list}` stands for the text before it, once for each register of a tuple, in braces; `{pair}`
does so without braces.
"""

import re
from collections.abc import Mapping, Sequence
from functools import cache

Rules = Sequence[tuple[str, str]]

_X86: Rules = (
    (r"v([xyz])\d+x?mem", r"(%rdi,%\1mm7)"),
    (r"sibmem", "(%rdi,%rsi)"),
    (r"i512mem_GR16", "(%di)"),
    (r"i512mem_GR32", "(%edi)"),
    (r"\w*mem\w*|dstidx\d+", "(%rdi)"),
    (r"srcidx\d+", "(%rsi)"),
    (r"offset\w+|\w*brtarget\d*", "target"),
    (r"AVX512RC", "{rn-sae}"),
    (r"ccode", "ne"),
    (r"cflags", "{dfv=zf}"),
    (r"RSTi", "%st(1)"),
    (r"VK\d+Pair", "%k{n}"),
    (r"TILEPair", "%tmm{n}"),
    (r"[iu]\w*imm", "$1"),
    (r"GR\w+|", "%{r}"),
)
_AARCH64: Rules = (
    (r"V(64|128)\w*", "v{n}"),
    (r"VecList(?:One|Two|Three|Four)(\d*[bhsd])", r"v{n}.\1{list}"),
    (r"([ZP])[ZP]*_([bhsdq])(?:_mul_r\w*|_strided\w*)?", r"{r}.\2{list}"),
    (r"ZPR(32|64)Ext(?:LSL)8", r"{r}.<\1>"),
    (r"ZPR(32|64)Ext([SU]XTW)8\w*", r"{r}.<\1>, \2"),
    (r"ZPR(32|64)Ext(LSL|[SU]XTW)(\d+)", r"{r}.<\1>, \2 #<<\3>>"),
    (r"PNR(8|16|32|64)\w*", r"pn{n}.<\1>"),
    (r"PNRAny\w*", "pn{n}"),
    (r"(?:ZPR(?:\db)?|PPR|PPRorPNR)(8|16|32|64|128)(?:Mul2\w+)?", r"{r}.<\1>"),
    (r"FPR(8|16|32|64|128)asZPR", r"<\1>{n}"),
    (r"GPR64(?:NoXZR)?shifted8", "{r}"),
    (r"GPR64(?:NoXZR)?shifted(\d+)", r"{r}, lsl #<<\1>>"),
    (r"GPR64as32", "w{n}"),
    (r"[WX]SeqPairClassOperand", "{r}{pair}"),
    (r"MatrixOp(8|16|32|64)", r"za.<\1>"),
    (r"TileVectorOp([HV])(\d+)", r"za0\1.<\2>"),
    (r"VectorIndex1\w*", "[1]"),
    (r"VectorIndex\w+|sve_elm_idx\w+", "[0]"),
    (r"sme_elm_idx\w+", "0"),
    (r"uimm\ds2range", "0:1"),
    (r"uimm\ds4range", "0:3"),
    (r"sve_pred_enum", "vl8"),
    (r"sve_incdec_imm", "#2"),
    (r"sve_vec_len_specifier_enum", "vlx2"),
    (r"sve_prfop|prfop", "pldl1keep"),
    (r"sve_fpimm_half_two", "#2.0"),
    (r"sve_fpimm\w+|fpimm\w+", "#1.0"),
    (r"complexrotateop\w*", "#90"),
    (r"ccode", "ne"),
    (r"am_\w+|adrp?label", "target"),
    (r"ro_Xextend\d+", "lsl #0"),
    (r"ro_Wextend\d+", "uxtw"),
    (r"(?:arith|logical)_shifted_reg\d+", "{r}, lsl #2"),
    (r"arith_extended_reg\w+", "{r}, uxtb"),
    (r"logical_vec_(hw_)?shift|movimm\d+_shift", ""),
    (r"simm10Scaled", "#8"),
    (r"uimm3s8", "8"),
    (r"lsl_imm3_shift_operand", ", lsl #2"),
    (r"sys_cr_op", "c1"),
    (r"t?[su]imm\d+s(\d+)", r"#\1"),
    (r"t?vecshift\w+|t?[su]?imm\w+|\w+_imm\w*|fixedpoint\w+", "#1"),
    (r"[GF]PR\d+\w*|[ZP]PR\w*Any|MatrixIndex\w+|TileOp\d+|ZK|", "{r}"),
)
_ARM: Rules = (
    (r"pred|(s_)?cc_out|am6offset|vpt_mask|vpred_[nr]", ""),
    (r"addr_offset_none|addrmode[2356](fp16|align\w+|dup\w*)?|t2_\w*addr_offset_none", "[r7]"),
    (r"(t2)?addrmode_(pos|neg)?imm\w+|t_addrmode_is\d", "[r7]"),
    (r"ldst_so_reg|t2addrmode_so_reg|t_addrmode_rr\w*", "[r7, r6]"),
    (r"(t2_)?so_reg(_imm)?|shift_so_reg_imm", "r6, lsl #2"),
    (r"(shift_)?so_reg_reg", "r6, lsl r5"),
    (r"reglist(_with_apsr)?", "{r4, r5}"),
    (r"dpr_reglist", "{d8, d9}"),
    (r"spr_reglist", "{s16, s17}"),
    (r"VecListOneD|VecListDPair(Spaced)?|VecList[24]Q", "{r}{list}"),
    (r"VecListThreeD", "{ d0, d1, d2 }"),
    (r"VecListFourD", "{ d0, d1, d2, d3 }"),
    (r"VecListThreeQ", "{ d0, d2, d4 }"),
    (r"VecListFourQ", "{ d0, d2, d4, d6 }"),
    (r"p_imm", "p14"),
    (r"c_imm", "c5"),
    (r"nohash_imm", "0"),
    (r"rot_imm", ""),
    (r"(MVE)?VectorIndex\d*", "[0]"),
    (r"\w*_(br|bl|blx|bcc|cb)_?target|brtarget|t_\w+target", "target"),
    (r"imm(8|16|32)", r"#\1"),
    (r"mod_imm|t2_so_imm|imm\d+_\d+|shr_imm\d+", "#1"),
    (r"", "{r}"),
)
_RISCV: Rules = (
    (r"VMaskOp|\w*frmarg\w*", ""),
    (r"rtzarg", ", rtz"),
    (r"VMaskCarryInOp", "v0"),
    (r"VTypeIOp\d+", "e32, m1, ta, ma"),
    (r"GPRMemZeroOffset", "({r})"),
    (r"csr_sysreg", "fcsr"),
    (r"fencearg", "rw"),
    (r"\w*simm(9|12|13|21)_lsb0(_jal)?|call_symbol|\w*bare_symbol", "target"),
    (r"uimm\d_lsb0", "2"),
    (r"[su]imm\d+_lsb0+\w*", "32"),
    (r"[su]imm\d+(_?nonzero|_plus1|_lui|_auipc)?|uimmlog2xlen\w*", "1"),
    (r"\w*(GPR|FPR|SP)\w*|", "{r}"),
)
_RULES: Mapping[str, Rules] = {"X86": _X86, "AArch64": _AARCH64, "ARM": _ARM, "RISCV": _RISCV}
# Other targets print a register in ways of their own, such as `$r1` or `1`.
_NO_RULES: Rules = ()
# `<32>` in a text is the letter of that many bits, and `<<32>>` the shift that scales by them.
_LETTERS = {"8": "b", "16": "h", "32": "s", "64": "d", "128": "q"}


def spelling_of(
    target: str, type: str, registers: Sequence[str] = (), plain: bool = False
) -> str | None:
    """None if it is not known. A `plain` operand is declared by its register class alone."""
    whole, _, part = type.partition(".")
    if part not in ("", "0") or (text := _text(target, "" if plain else whole)) is None:
        return None
    if ("{r}" in text or "{n}" in text) and not (registers and all(registers)):
        return None
    text, is_list, _ = text.partition("{list}")
    text, is_pair, _ = text.partition("{pair}")
    each = [
        text.replace("{r}", name).replace("{n}", "".join(filter(str.isdigit, name)))
        for name in registers or [""]
    ]
    return f"{{ {', '.join(each)} }}" if is_list else ", ".join(each) if is_pair else each[0]


@cache
def _text(target: str, type: str) -> str | None:
    for pattern, text in _RULES.get(target, _NO_RULES):
        if found := re.fullmatch(pattern, type):
            text = found.expand(text).lower()
            text = re.sub(r"<<(\d+)>>", lambda bits: str(int(bits[1]).bit_length() - 4), text)
            return re.sub(r"<(\d+)>", lambda bits: _LETTERS[bits[1]], text)
    return None
