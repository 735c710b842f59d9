"""What `show` says of the parts of a target."""

from schedpred.interpret.phrasing import some
from schedpred.support.tables import aligned
from schedpred.target.described import DescribedTarget
from schedpred.target.description import OperandInfo, Target
from schedpred.target.meanings import Domain, Meanings
from schedpred.view.outline import Entry, listing, section

MOST_VALUES = 4
_KINDS = {"reg": "register", "imm": "immediate", "either": "register or immediate", "any": "any"}


def opcode(target: Target, meanings: Meanings, name: str) -> Entry:
    shape = target.opcodes[name]
    domains = meanings.domains(name, [each.type for each in shape.operands])
    origin = target.origins.get(name) if isinstance(target, DescribedTarget) else None
    rows = [
        [
            str(index),
            "out" if index < shape.num_defs else "in",
            next(iter(operand.names), ""),
            _holds(operand, domains[index]),
        ]
        for index, operand in enumerate(shape.operands)
    ]
    if shape.variadic:
        rows.append([f"{len(rows)}...", "", "", "variadic"])
    columns = [column for column in zip(*rows, strict=True) if any(column)]
    return Entry(
        f"opcode {name}",
        [
            *([Entry(" ".join(origin.doc.split()))] if origin and origin.doc else []),
            *listing("assembly", filter(None, [target.assembly.get(name)])),
            *(Entry(f"alias: {each.asm}") for each in target.aliases if each.opcode == name),
            *listing("group", filter(None, [shape.group])),
            *listing("attributes", sorted(shape.attributes)),
            *section("operands", aligned(list(zip(*columns, strict=True))) if rows else ()),
            *listing("implicit defs", shape.implicit_defs),
            *listing("implicit uses", shape.implicit_uses),
        ],
        origin.location if origin else None,
    )


def _holds(operand: OperandInfo, domain: Domain) -> str:
    if operand.type_var is None:
        kind = domain.kind or operand.kind
        declared = operand.reg_class if kind == "reg" else _values(domain) or operand.type
        facts = [f"{_KINDS[kind]} {declared}".rstrip()]
    else:
        facts = [f"register of type variable {operand.type_var}"]
    if operand.tied_to is not None:
        facts.append(f"tied to {operand.tied_to}")
    return ", ".join([*facts, *sorted(flag.replace("_", " ") for flag in operand.flags)])


def _values(domain: Domain) -> str:
    def text(values: range | int) -> str:
        if isinstance(values, int):
            return str(values)
        return f"{values[0]} to {values[-1]}" + ("" if values.step == 1 else f" by {values.step}")

    return some([text(each) for each in domain.values or () if each != range(0)], MOST_VALUES)


def register(target: Target, name: str) -> Entry:
    own = target.registers[name]
    wholes = (other for other, each in target.registers.items() if name in each.sub_registers)
    classes = (other for other, members in target.register_classes.items() if name in members)
    return Entry(
        f"register {name}",
        [
            *listing("assembly", filter(None, [own.asm_name])),
            *listing("sub-registers", own.sub_registers),
            *listing("part of", wholes),
            *listing("aliases", own.aliases),
            *listing("classes", classes),
        ],
    )


def register_class(target: Target, name: str) -> Entry:
    return Entry(f"register class {name}", listing("members", target.register_classes[name]))


def feature(target: Target, name: str) -> Entry:
    cpus = (cpu for cpu in sorted(target.processors) if name in target.features_of(cpu))
    implied = sorted(target.implied_by([name]) - {name})
    return Entry(f"feature {name}", [*listing("implies", implied), *listing("CPUs", cpus)])
