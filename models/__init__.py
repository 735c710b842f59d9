"""The shipped models. They mirror LLVM 22, its faults included."""
