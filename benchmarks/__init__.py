"""Side-by-side measurements. Run `python -m benchmarks`; docs/benchmarks.md has the method."""

import sys
from pathlib import Path

# The suites build against libLLVM with the tests' helpers.
sys.path.append(str(Path(__file__).parent.parent / "tests"))
