"""From libLLVM's scheduling tables, as describe_tables.cpp prints them, to the shipped form."""

from typing import Any

import msgspec

from schedpred.sema.machine import DEFAULTS, Resource
from schedpred.sema.packaged import INVALID, VARIANT, StoredClass, StoredTables

SWITCHES = ("post_ra_scheduler", "complete_model", "enable_intervals")


def stored_tables(class_of: dict[str, int], dump: dict[str, Any]) -> StoredTables:
    names = ["", *(each[0] for each in dump["resources"])]
    classes: dict[StoredClass, int] = {}

    def listed(units: list[int]) -> tuple[str, ...]:
        """libLLVM repeats a member for each of its units, and a group may list one twice."""
        if not units:
            return ()
        return names[units[0]], *listed(units[dump["resources"][units[0] - 1][1] :])

    def number(row: Any) -> int:
        if isinstance(row, str):
            return {"invalid": INVALID, "variant": VARIANT}[row]
        return classes.setdefault(
            msgspec.convert([row[f] for f in StoredClass.__struct_fields__], StoredClass),
            len(classes),
        )

    numbers = [number(dump["classes"][class_of[opcode]]) for opcode in sorted(class_of)]
    buffer_size, retire_width, load_queue, store_queue = dump["extra"]
    return StoredTables(
        parameters=dict(zip([*DEFAULTS, *SWITCHES], dump["parameters"], strict=True)),
        resources=[
            Resource(name, units, size, names[above], listed(members))
            for name, units, above, size, members in dump["resources"]
        ],
        register_files=dump["register_files"],
        retire_unit=[(buffer_size, retire_width)] if buffer_size or retire_width else [],
        load_queue=names[load_queue],
        store_queue=names[store_queue],
        classes=[msgspec.Raw(msgspec.json.encode(each)) for each in classes],
        class_numbers=msgspec.Raw(msgspec.json.encode(numbers)),
    )
