"""Instructions in: assembly, bytes, binaries, MCInst dumps and MIR."""
