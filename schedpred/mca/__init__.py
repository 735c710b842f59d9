"""`llvm-mca -instruction-tables`, from a model instead of a build."""
