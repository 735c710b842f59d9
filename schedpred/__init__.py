"""Evaluate, diff, check and emit LLVM's scheduling models without a build."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.2.0"

if TYPE_CHECKING:
    from schedpred.instruction import Inst as Inst
    from schedpred.instruction import Operand as Operand
    from schedpred.logic import BitField as BitField
    from schedpred.query.api import Cpu as Cpu
    from schedpred.query.api import LoadedModel as LoadedModel
    from schedpred.query.api import load as load
    from schedpred.query.questions import Answer as Answer
    from schedpred.query.questions import Answers as Answers
    from schedpred.sema.model import Model as Model
    from schedpred.support.errors import SchedpredError as SchedpredError
    from schedpred.support.errors import UnknownAnswerError as UnknownAnswerError
    from schedpred.target.meanings import Domain as Domain
    from schedpred.target.meanings import FormRule as FormRule
    from schedpred.target.meanings import Meanings as Meanings
    from schedpred.target.meanings import OperandRule as OperandRule
    from schedpred.target.meanings import Twin as Twin

# Imported on first use, so that a command loads only what it needs.
_HOMES = {
    "Answer": "query.questions",
    "Answers": "query.questions",
    "BitField": "logic",
    "Cpu": "query.api",
    "Domain": "target.meanings",
    "FormRule": "target.meanings",
    "Inst": "instruction",
    "LoadedModel": "query.api",
    "Meanings": "target.meanings",
    "Model": "sema.model",
    "Operand": "instruction",
    "OperandRule": "target.meanings",
    "SchedpredError": "support.errors",
    "Twin": "target.meanings",
    "UnknownAnswerError": "support.errors",
    "load": "query.api",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'schedpred' has no attribute {name!r}")
    return getattr(import_module(f"schedpred.{_HOMES[name]}"), name)
