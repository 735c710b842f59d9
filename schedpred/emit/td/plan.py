"""Which scheduling models an export defines, under which names, and which it only adds to."""

from collections.abc import Iterator, Sequence

from msgspec import Struct, structs

from schedpred import ast
from schedpred.emit.declared import own_declarations, variants_of
from schedpred.emit.td.spelling import identifier
from schedpred.emit.td.tree import Tree
from schedpred.language.node import Node, fields_of
from schedpred.sema.binding import BoundModel, SchedModel
from schedpred.support.errors import Problem

_PARAMETERS = [each for each in fields_of(ast.SchedMachineModel) if not each.required][1:]


class Part(Struct, frozen=True, eq=False, kw_only=True):
    """One scheduling model of an export."""

    sched_model: SchedModel
    # As it is written: loaded, and in the end rewritten.
    declared: ast.SchedMachineModel
    # Its name in TableGen.
    name: str
    # Whether the export has all of its records. If not, it is a fragment.
    defines: bool
    # Whether its CPUs name its itineraries, and not a SchedMachineModel of their own.
    only_itineraries: bool = False
    # Whether the target has none of its CPUs.
    is_new: bool = False
    # The CPUs of the target that do not use it yet.
    to_assign: Sequence[str] = ()


class Plan:
    def __init__(self, model: BoundModel, sched_models: Sequence[SchedModel]) -> None:
        self._target = target = model.target
        self.has_every_model = sched_models == model.sched_models
        whole = any(map(_is_whole, sched_models))
        self._shared_variants = variants_of(target) if whole else set()
        source = target.source.sched_models if target.source else ()
        self._old: dict[str, ast.SchedMachineModel] = {each.name: each for each in source}
        self.parts = list(map(self._part, sched_models))
        self.tree = Tree(target, {each.name for each in self.parts if each.defines})

    def _part(self, sched_model: SchedModel) -> Part:
        own = own_declarations(sched_model.declared, self._shared_variants)
        own = [each for each in own if not isinstance(each, ast.PackagedClasses)]
        declared = ast.replace(sched_model.declared, declarations=own)
        added = {each.name for each in own if isinstance(each, ast.ProcessorModel)}
        theirs = [each for each in self._target.cpus_by_id[sched_model.id] if each not in added]
        name = self._target.processors[sched_model.cpus[0]].model or declared.name
        old = self._old.get(name)
        defines = _is_whole(sched_model) or not theirs
        if name == ast.NO_SCHED_MODEL and (
            declared.no_model or declared.name == ast.NO_SCHED_MODEL
        ):
            defines = False  # It is LLVM's def.
        elif old is not None and not own and _same_parameters(old, declared):
            defines = defines and bool(own_declarations(old, self._shared_variants))
        moves = defines and name == ast.NO_SCHED_MODEL
        return Part(
            sched_model=sched_model,
            declared=declared,
            name=identifier(declared.name if moves else name, declared),
            defines=defines,
            only_itineraries=defines and old is not None and _is_itineraries(old),
            is_new=not theirs,
            to_assign=theirs if moves else (),
        )

    def problems(self) -> Iterator[Problem]:
        for part in self.parts:
            for node, reason in self._unsayable(part):
                yield Problem(f"cannot export this: {reason}", node.location)

    def _unsayable(self, part: Part) -> Iterator[tuple[Node, str]]:
        declared, own = part.declared, part.declared.declarations
        for each in own:
            if isinstance(each, ast.Sched):
                yield each, "an instruction's own SchedRW is a field of its def; use an InstRW"
        if part.is_new and part.sched_model.packaged is not None:
            reason = f"{part.name} is new, and PackagedClasses has no records to define it with"
            yield declared, reason
        old = self._old.get(part.name)
        if part.defines and part.only_itineraries and old is not None:
            others = [each for each in own if not isinstance(each, ast.ProcessorItineraries)]
            if others or not own or not _same_parameters(old, declared):
                reason = f"the CPUs of {part.name} have itineraries and no SchedMachineModel"
                yield (*others, declared)[0], reason
        elif not (part.defines or _is_whole(part.sched_model)):
            plain = ast.SchedMachineModel("", ())
            blank = structs.replace(plain, full_overlap_check=declared.full_overlap_check)
            itineraries = [each for each in own if isinstance(each, ast.ProcessorItineraries)]
            if itineraries or not _same_parameters(blank, declared):
                reason = f"a fragment cannot change the def of {part.name}; give it an issue_width"
                yield (*itineraries, declared)[0], reason
        elif not part.defines and part.name == ast.NO_SCHED_MODEL and old is not None:
            changed = not _same_parameters(old, declared)
            if changed or any(map(_needs_a_model, own)):
                yield declared, f"{ast.NO_SCHED_MODEL} is LLVM's; give this model another name"


def _is_whole(sched_model: SchedModel) -> bool:
    """Packaged classes are LLVM's own, so a model that has them adds to LLVM's records."""
    return sched_model.whole and sched_model.packaged is None


def _needs_a_model(node: Node) -> bool:
    return isinstance(node, ast.MachinePart | ast.WriteDefinition)


def _is_itineraries(declared: ast.SchedMachineModel) -> bool:
    own = ast.loaded(declared.declarations)
    return any(isinstance(n, ast.ProcessorItineraries) and n.record == declared.name for n in own)


def _same_parameters(first: ast.SchedMachineModel, second: ast.SchedMachineModel) -> bool:
    return all(getattr(first, each.name) == getattr(second, each.name) for each in _PARAMETERS)
