"""`logic` for z3: the solver, its encoding and its examples."""
