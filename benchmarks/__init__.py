"""Side-by-side measurements. Run `python -m benchmarks`; docs/benchmarks.md has the method."""
