"""The parts of `solver`: the encoding, the connection to z3, and examples."""
