"""Answers for one instruction, and the public API."""
