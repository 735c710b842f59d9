"""The language: TargetInstrPredicate.td and TargetSchedule.td, name for name.

Arguments come in TableGen's order, and what TableGen sets with `let` is a keyword. This is the one
import of a model; the declarations are in `language/`.
"""

from schedpred.language.fusion import *
from schedpred.language.hooks import *
from schedpred.language.machine import *
from schedpred.language.node import NodeT as NodeT
from schedpred.language.node import names_in as names_in
from schedpred.language.node import replace as replace
from schedpred.language.opcode_sets import *
from schedpred.language.predicates import *
from schedpred.language.sched_predicates import *
from schedpred.language.scheduling import *
from schedpred.language.scope import Index as Index
from schedpred.language.scope import Scope as Scope
