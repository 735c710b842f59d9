"""What `show` says of the parts of a target."""

from schedpred.target.described import DescribedTarget
from schedpred.target.description import OperandInfo, Target
from schedpred.view.outline import Entry, listing, section, table
from schedpred.view.statements import place

_KINDS = {"reg": "register", "imm": "immediate", "any": "any"}


def opcode(target: Target, name: str) -> Entry:
    shape = target.opcodes[name]
    origin = target.origins.get(name) if isinstance(target, DescribedTarget) else None
    rows = [
        [
            str(index),
            "out" if index < shape.num_defs else "in",
            next(iter(operand.names), ""),
            _holds(operand),
        ]
        for index, operand in enumerate(shape.operands)
    ]
    rows += [[f"{len(rows)}...", "", "", "variadic"]] * shape.variadic
    columns = [column for column in zip(*rows, strict=True) if any(column)]
    return Entry(
        f"opcode {name}  {place(origin.location) if origin else ''}".rstrip(),
        [
            *([Entry(" ".join(origin.doc.split()))] if origin and origin.doc else []),
            *listing("assembly", filter(None, [target.assembly.get(name)])),
            *(Entry(f"alias: {each.asm}") for each in target.aliases if each.opcode == name),
            *listing("group", filter(None, [shape.group])),
            *listing("attributes", sorted(shape.attributes)),
            *section("operands", table(list(zip(*columns, strict=True)))),
            *listing("implicit defs", shape.implicit_defs),
            *listing("implicit uses", shape.implicit_uses),
        ],
    )


def _holds(operand: OperandInfo) -> str:
    if operand.type_var is None:
        facts = [" ".join(filter(None, [_KINDS[operand.kind], operand.reg_class or operand.type]))]
    else:
        facts = [f"register of type variable {operand.type_var}"]
    facts += [f"tied to {operand.tied_to}"] * (operand.tied_to is not None)
    return ", ".join([*facts, *sorted(flag.replace("_", " ") for flag in operand.flags)])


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
