"""Before LLVM 22, llvm-mc prints a register's number and not its name.

The model's own numbering will not do, since one added register shifts the rest. llc's
-print-regusage lists the registers that a function clobbers in the order of their numbers, so
the llc of the same build is asked about a function that clobbers them all.
"""

import re
from contextlib import suppress
from functools import cache
from pathlib import Path

from schedpred.support.errors import SchedpredError
from schedpred.support.llvm_tools import ToolRun

# The pass skips a function that nothing refers to.
_CLOBBERS_ALL = """\
--- |
  @use = alias void(), void()* @f
  define void @f() addrspace(0) { unreachable }
...
---
name: f
calleeSavedRegisters: []
body: |
  bb.0:
    KILL CustomRegMask($noreg)
...
"""


@cache
def register_names(llvm_mc: str, triple: str) -> tuple[str, ...]:
    """In lower case, from number 1 on. Empty if there is no llc beside `llvm_mc`."""
    real = Path(llvm_mc).resolve()
    llc = real.with_name(real.name.replace("llvm-mc", "llc"))
    options = ["-x=mir", "-run-pass=RegUsageInfoCollector", "-print-regusage", "-filetype=null"]
    with (
        suppress(SchedpredError),
        ToolRun([str(llc), f"-mtriple={triple}", *options], [_CLOBBERS_ALL]) as run,
    ):
        run.stdout.read()
        if not run.failed and (found := re.search("Clobbered Registers:(.*)", run.diagnostics())):
            return tuple(name.removeprefix("$") for name in found[1].split())
    return ()
