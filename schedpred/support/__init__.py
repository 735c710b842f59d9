"""Plumbing: errors, files, git and LLVM's programs."""
