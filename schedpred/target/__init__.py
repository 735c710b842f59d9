"""What predicates refer to: opcodes, operands, registers, features and processors."""
