"""The CPUs that a model adds to its target."""

from collections.abc import Iterator
from itertools import count

from msgspec import structs

from schedpred import ast
from schedpred.sema.model import Model
from schedpred.support.errors import Problem, unknown_name
from schedpred.target.description import Processor, Target


def _declared(model: Model) -> list[tuple[ast.ProcessorModel, ast.SchedMachineModel]]:
    return [
        (each, sched_model)
        for sched_model in model.sched_models
        for each in sched_model.declarations
        if isinstance(each, ast.ProcessorModel)
    ]


def with_added_cpus(model: Model, target: Target) -> Target:
    """An added CPU takes the number of its model's other CPUs, or one that LLVM does not use.

    The target may have it already, from an export of this model, and then has its real number.
    """
    if not (declared := _declared(model)):
        return target
    processors = dict(target.processors)
    unused = count(1 + max((each.id for each in processors.values()), default=0))
    for cpu, sched_model in declared:
        others = (processors[each] for each in ast.names_in(sched_model.cpus) if each in processors)
        own = processors.get(cpu.name)
        sharing = own or next(others, None) or Processor(next(unused), model=sched_model.name)
        like = target.processors.get(str(cpu.like), Processor(0)).features
        listed = (*like, *ast.names_in(cpu.features), *ast.names_in(cpu.tune_features))
        features = tuple(each for each in dict.fromkeys(listed) if each in target.features)
        processors[cpu.name] = structs.replace(
            sharing, features=features, added=own is None or own.added
        )
    return structs.replace(target, processors=processors).imported_with(target.source)


def processor_problems(model: Model, target: Target) -> Iterator[Problem]:
    """`target` is without the added CPUs."""
    seen: set[str] = set()
    for cpu, sched_model in _declared(model):
        messages = [
            unknown_name("feature", each, target.features, f"in {target.name}")
            for each in (*ast.names_in(cpu.features), *ast.names_in(cpu.tune_features))
            if each not in target.features
        ]
        if (like := str(cpu.like)) and like not in target.processors:
            messages.append(unknown_name("CPU", like, target.processors, f"in {target.name}"))
        if cpu.name in seen:
            messages.append(f"{cpu.name} has a ProcessorModel already")
        elif (own := target.processors.get(cpu.name)) and not _is_exported(own, sched_model):
            messages.append(f"{target.name} has {cpu.name} already; list it by its name")
        seen.add(cpu.name)
        yield from (Problem(each, cpu.location) for each in messages)


def _is_exported(own: Processor, sched_model: ast.SchedMachineModel) -> bool:
    return own.added or own.model == sched_model.name
