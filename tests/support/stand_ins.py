"""C++ that LLVM keeps private to a target, written here from the encodings' facts."""

AARCH64 = """
namespace llvm::AArch64_AM {
enum Kind { Invalid = -1, LSL, LSR, ASR, ROR, MSL, UXTB, UXTH, UXTW, UXTX, SXTB, SXTH, SXTW, SXTX };
inline unsigned getShiftValue(unsigned Bits) { return Bits % 64; }
inline Kind getShiftType(unsigned Imm) { return Imm / 64 % 8 > 4 ? Invalid : Kind(Imm / 64 % 8); }
inline unsigned getArithShiftValue(unsigned Bits) { return Bits % 8; }
inline Kind getArithExtendType(unsigned Bits) { return Kind(UXTB + Bits / 8 % 8); }
inline bool getMemDoShift(unsigned Bits) { return Bits % 2; }
inline Kind getMemExtendType(unsigned Bits) { return Kind(UXTB + Bits / 2 % 8); }
}
"""
