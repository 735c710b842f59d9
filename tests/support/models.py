"""Short ways to build and save models in tests."""

import textwrap

from schedpred import Model, ast
from schedpred.frontend.loading import load_model

HEADER = "from schedpred import *\nfrom schedpred.ast import *\n"


def bound(*declarations, target="X86", cpus="znver3", **model):
    sched_model = ast.SchedMachineModel("TestModel", cpus, declarations)
    return load_model(Model(target, [sched_model], **model))


def save(path, body):
    """Write a model file. Its body starts on line 3."""
    path.write_text(HEADER + textwrap.dedent(body).lstrip("\n"))
    return path
