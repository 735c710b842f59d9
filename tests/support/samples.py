"""Instructions made from a target's description."""

from schedpred import Inst, Operand


def plain_inst(target, opcode, form="mc", distinct=False):
    """Every register is the first of its class; with `distinct`, the n-th for operand n."""
    operands = []
    for index, info in enumerate(target.opcodes[opcode].operands):
        members = target.register_classes.get(info.reg_class)
        operands.append(members[index % len(members) if distinct else 0] if members else 0)
    return Inst.of(opcode, *operands, form=form)


def random_inst(random, model, opcode, form="mc"):
    """A well-formed instruction. Few distinct values, so that equalities often hold."""
    target, operands = model.target, []
    shape = target.opcodes[opcode]
    domains = model.meanings.domains(opcode, [info.type for info in shape.operands])
    for info, domain in zip(shape.operands, domains, strict=True):
        members = domain.registers or target.register_classes.get(info.reg_class)
        if info.tied_to is not None:
            operands.append(operands[info.tied_to])
        elif domain.no_register and random.random() < 0.3:
            operands.append(None)
        elif form in (domain.symbol or ()) and random.random() < 0.1:
            operands.append(Operand("expr" if form == "mc" else "global", "sym"))
        elif members and domain.kind != "imm":
            operands.append(random.choice([*members[:2], *members[-2:], random.choice(members)]))
        else:
            values = random.choice(domain.values or (range(4), range(256)))
            values = [values] if isinstance(values, int) else values
            small = [each for each in range(5) if each in values] or values[:5]
            operands.append(random.choice(random.choice([small, values])))
    if form == "mi":
        operands += shape.implicit_operands()
    return Inst.of(opcode, *operands, form=form)
