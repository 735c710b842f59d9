"""How the nodes of `ast` are spelled in TargetInstrPredicate.td and TargetSchedule.td."""

from schedpred import ast
from schedpred.language.node import Node

# Each of these has the TableGen class of its name.
_CLASSES = """
    MCTrue MCFalse CheckNot CheckAll CheckAny CheckIsRegOperand CheckIsImmOperand
    CheckIsVRegOperand CheckIsNotVRegOperand CheckSameRegOperand CheckRegOperand
    CheckInvalidRegOperand CheckValidRegOperand CheckRegOperandSimple CheckImmOperand
    CheckImmOperand_s CheckImmOperandLT CheckImmOperandGT CheckImmOperandLE CheckImmOperandGE
    CheckImmOperandRange CheckImmOperandSimple CheckZeroOperand CheckNumOperands CheckOpcode
    CheckPseudo CheckNonPortable CheckFunctionPredicate CheckFunctionPredicateWithTII
    MCReturnStatement MCOpcodeSwitchCase MCOpcodeSwitchStatement TIIPredicate
    InstructionEquivalenceClass DepBreakingClass STIPredicateDecl STIPredicate MCSchedPredicate
    SchedPredicate FeatureSchedPredicate AllOfSchedPreds AnyOfSchedPreds NoneOfSchedPreds
    NotSchedPred SchedWrite SchedRead SchedWriteRes WriteRes WriteSequence SchedReadAdvance
    SchedVar SchedWriteVariant SchedReadVariant SchedAlias InstRW ItinRW ReadAdvance
    ProcResource ProcResGroup RegisterFile RetireControlUnit LoadQueue StoreQueue InstrStage
    InstrItinData ProcessorItineraries ComboFuncData PredicateProlog SchedMachineModel
"""
KINDS: dict[str, type[Node]] = {name: getattr(ast, name) for name in _CLASSES.split()}

# The defs that LLVM itself provides.
STOCK: dict[str, Node] = {
    node.record: node for node in vars(ast).values() if isinstance(node, Node)
}

# By a field's name, or by `Class.field` where classes differ.
_FIELDS = {
    "alias": "AliasRW",
    "body": "Body",
    "cases": "Cases",
    "classes": "Classes",
    "ItinRW.classes": "MatchedItinClasses",
    "code": "CodeBlock",
    "SchedPredicate.code": "Predicate",
    "count": "NumOps",
    "cycles": "Cycles",
    "declaration": "Declaration",
    "default": "DefaultCase",
    "STIPredicateDecl.default": "DefaultReturnValue",
    "delegates": "Delegates",
    "expand_for_mc": "ExpandForMC",
    "feature": "Feature",
    "first": "FirstIndex",
    "index": "OpIndex",
    "latency": "Latency",
    "mapper": "FunctionMapper",
    "match": "MatchRW",
    "mc_function": "MCInstFnName",
    "mi_function": "MachineInstrFnName",
    "name": "Name",
    "TIIPredicate.name": "FunctionName",
    "opcodes": "Opcodes",
    "CheckOpcode.opcodes": "ValidOpcodes",
    "InstRW.opcodes": "Instrs",
    "operands": "OperandIndices",
    "overrides": "OverridesBaseClassMember",
    "predicate": "Pred",
    "InstructionEquivalenceClass.predicate": "Predicate",
    "NotSchedPred.predicate": "Predicates",
    "SchedVar.predicate": "Predicate",
    "predicates": "Predicates",
    "read_writes": "OperandReadWrites",
    "register": "Reg",
    "release_at_cycles": "ReleaseAtCycles",
    "repeat": "Repeat",
    "resources": "ProcResources",
    "second": "SecondIndex",
    "selected": "Selected",
    "statement": "CaseStmt",
    "tii_pointer": "TIIPtrName",
    "unsupported": "Unsupported",
    "uops": "NumMicroOps",
    "updates_opcode_mask": "UpdatesOpcodeMask",
    "value": "ImmVal",
    "variadic": "Variadic",
    "variants": "Variants",
    "write": "WriteType",
    "writes": "Writes",
    "acquire_at_cycles": "AcquireAtCycles",
    "begin_group": "BeginGroup",
    "end_group": "EndGroup",
    "single_issue": "SingleIssue",
    "retire_ooo": "RetireOOO",
    "read": "ReadType",
    "ReadAdvance.writes": "ValidWrites",
    "SchedReadAdvance.writes": "ValidWrites",
    "tunables": "CycleTunables",
    "PredicateProlog.code": "Code",
    # The machine.
    "ProcResource.units": "NumUnits",
    "super": "Super",
    "buffer_size": "BufferSize",
    "ProcResGroup.resources": "Resources",
    "physical_registers": "NumPhysRegs",
    "register_classes": "RegClasses",
    "costs": "RegCosts",
    "allow_move_elimination": "AllowMoveElimination",
    "max_moves_eliminated": "MaxMovesEliminatedPerCycle",
    "zero_moves_only": "AllowZeroMoveEliminationOnly",
    "reorder_buffer_size": "ReorderBufferSize",
    "max_retire_per_cycle": "MaxRetirePerCycle",
    "resource": "QueueDescriptor",
    "issue_width": "IssueWidth",
    "micro_op_buffer_size": "MicroOpBufferSize",
    "loop_micro_op_buffer_size": "LoopMicroOpBufferSize",
    "load_latency": "LoadLatency",
    "high_latency": "HighLatency",
    "mispredict_penalty": "MispredictPenalty",
    "post_ra_scheduler": "PostRAScheduler",
    "complete_model": "CompleteModel",
    "full_overlap_check": "FullInstRWOverlapCheck",
    "unsupported_features": "UnsupportedFeatures",
    "enable_intervals": "EnableIntervals",
    "no_model": "NoModel",
    # Itineraries.
    "InstrStage.units": "Units",
    "time_inc": "TimeInc",
    "reserved": "Kind",
    "itinerary_class": "TheClass",
    "stages": "Stages",
    "operand_cycles": "OperandCycles",
    "bypasses": "Bypasses",
    "ProcessorItineraries.units": "FU",
    "ProcessorItineraries.bypasses": "BP",
    "data": "IID",
    "packetizer_namespace": "PacketizerNamespace",
    "unit": "TheComboFunc",
    "ComboFuncData.units": "FuncList",
}
RESOURCE_FIELDS = ("resources", "resource", "super")
# What fields were called up to LLVM 17.
FORMER_NAMES = {"ReleaseAtCycles": "ResourceCycles", "AcquireAtCycles": "StartAtCycles"}
# The kinds that a target has by the thousand. TableGen's own types make their fields sound.
BULK = (
    ast.SchedWrite,
    ast.SchedRead,
    ast.WriteRes,
    ast.ReadAdvance,
    ast.ProcResourceKind,
    ast.InstrStage,
    ast.InstrItinData,
    ast.SchedAlias,
    ast.ReadWriteRule,
    ast.Instregex,
)


def named_by_record(kind: type[Node]) -> bool:
    """Whether its `name` is that of its def, and no field."""
    return issubclass(kind, ast.SchedReadWrite | ast.ProcResourceKind)


def field_name(kind: type[Node], field: str) -> str:
    own = (_FIELDS.get(f"{base.__name__}.{field}") for base in kind.__mro__)
    return next(filter(None, own), None) or _FIELDS[field]


def is_argument(kind: type[Node], field: str) -> bool:
    """Whether the TableGen class takes this field between its angle brackets, not by `let`."""
    if field == "name" or issubclass(kind, ast.STIPredicateDecl):
        return field == "name" and not named_by_record(kind)
    if kind in (ast.SchedWriteRes, ast.WriteRes):
        return field in ("write", "resources")
    return field not in (
        "mapper",
        "unsupported",
        "variadic",
        "through",
        "super",
        "buffer_size",
        "packetizer_namespace",
    )


_KEYWORDS = """
    assert bit bits class code dag def defm defset deftype defvar dump else false field foreach if
    in include int let list multiclass string then true NAME
"""
KEYWORDS = frozenset(_KEYWORDS.split())

# The classes that TableGen derives from others, with no field of their own.
SHORTHANDS = (
    ast.CheckIsNotVRegOperand,
    ast.CheckValidRegOperand,
    ast.CheckImmOperandLE,
    ast.CheckImmOperandGE,
    ast.CheckImmOperandRange,
    ast.CheckZeroOperand,
    ast.NoneOfSchedPreds,
)


def longhand(node: Node) -> Node:
    """What llvm-tblgen sees in a shorthand. Any other node is itself."""
    match node:
        case ast.CheckIsNotVRegOperand(index):
            return ast.CheckNot(ast.CheckIsVRegOperand(index))
        case ast.CheckValidRegOperand(index):
            return ast.CheckNot(ast.CheckInvalidRegOperand(index))
        case ast.CheckImmOperandLE(index, value):
            return ast.CheckNot(ast.CheckImmOperandGT(index, value, mapper=node.mapper))
        case ast.CheckImmOperandGE(index, value):
            return ast.CheckNot(ast.CheckImmOperandLT(index, value, mapper=node.mapper))
        case ast.CheckImmOperandRange(index, start, end):
            low = ast.CheckImmOperandGE(index, start, mapper=node.mapper)
            return ast.CheckAll([low, ast.CheckImmOperandLE(index, end, mapper=node.mapper)])
        case ast.CheckZeroOperand(index):
            return ast.CheckImmOperand(index, 0, mapper=node.mapper)
        case ast.NoneOfSchedPreds(predicates):
            return ast.NotSchedPred(ast.AnyOfSchedPreds(predicates))
    return node


def shorthand(node: Node) -> Node:
    """The inverse of `longhand`."""
    match node:
        case ast.CheckNot(ast.CheckIsVRegOperand(index)):
            return ast.CheckIsNotVRegOperand(index)
        case ast.CheckNot(ast.CheckInvalidRegOperand(index, mapper="")):
            return ast.CheckValidRegOperand(index)
        case ast.CheckNot(ast.CheckImmOperandGT(index, value, mapper="")):
            return ast.CheckImmOperandLE(index, value)
        case ast.CheckNot(ast.CheckImmOperandLT(index, value, mapper="")):
            return ast.CheckImmOperandGE(index, value)
        case ast.CheckAll([ast.CheckImmOperandGE() as low, ast.CheckImmOperandLE() as high]):
            if low.index == high.index and not (low.mapper or high.mapper):
                return ast.CheckImmOperandRange(low.index, low.value, high.value)
        case ast.CheckImmOperand(index, 0):
            return ast.CheckZeroOperand(index, mapper=node.mapper)
        case ast.NotSchedPred(ast.AnyOfSchedPreds(predicates)):
            return ast.NoneOfSchedPreds(predicates)
    return node
