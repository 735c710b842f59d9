"""Compiles emitted C++ in stand-ins for a target's classes, each section where LLVM has its own."""

from schedpred.emit.cpp import emit_cpp
from support.libllvm import HERE, UNTOUCHED

WARNINGS = ("-Wall", "-Wextra", "-Werror")


def subjects(model, form):
    """The names of what the plugin answers, in its order. A mask follows its hook."""
    names = []
    for hook in model.hooks.values():
        if form == "mi" or hook.expand_for_mc:
            names += [hook.name, *[f"{hook.name} mask"] * hook.updates_opcode_mask]
    return names + [f"{name}()" for name in model.functions]


def questions(model, form, mask=f"APInt(64, {UNTOUCHED})"):
    owner = f"{model.target.name}_MC" if form == "mc" else f"{model.target.name}InstrInfo"
    for hook in model.hooks.values():
        if form == "mi" or hook.expand_for_mc:
            arguments = ["MI" if form == "mc" else "&MI", *["Mask"] * hook.updates_opcode_mask]
            arguments += ["STI.getSchedModel().getProcessorID()"] * (form == "mc")
            yield f"Mask = {mask}; OS << Hooks.{hook.name}({', '.join(arguments)}) << ' ';"
            if hook.updates_opcode_mask:
                yield "OS << Mask.getZExtValue() << ' ';"
    for name in model.functions:
        yield f"OS << {owner}::{name}(MI) << ' ';"


def plugin_source(llvm, model, prelude="", enums=None, emitted=None):
    """`prelude` has stand-ins for the target's own C++. `emitted` replaces our output."""
    path = llvm.keep(emitted or emit_cpp(model), ".inc")
    text = (HERE / "plugin.cpp").read_text()
    for mark, value in {
        "@ENUMS@": llvm.enums(model.target.name) if enums is None else enums,
        "@PRELUDE@": prelude,
        "@MC_QUESTIONS@": "\n  ".join(questions(model, "mc")),
        "@MI_QUESTIONS@": "\n  ".join(questions(model, "mi")),
        "@EMITTED@": f'"{path}"',
        "@T@": model.target.name,
    }.items():
        text = text.replace(mark, value)
    return text


def build_plugin(llvm, model, prelude="", compiler="g++", **options):
    """LLVM's header assertions stay on, so a bad read aborts. Its own names bind to itself."""
    source = plugin_source(llvm, model, prelude, **options)
    return llvm.build(source, "-shared", "-fPIC", "-Wl,-Bsymbolic", *WARNINGS, compiler=compiler)


def plugin_answers(model, form, said):
    return dict(zip(subjects(model, form), said.plugin, strict=True))
