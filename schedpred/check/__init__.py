"""Finds the faults that llvm-tblgen accepts."""
