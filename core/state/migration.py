"""Result tables of format version 1, as they are today."""

import pyarrow as pa
import pyarrow.compute as pc

# The tables that have gained columns.
WIDENED = ("windows", "changes")


def upgraded(name: str, table: pa.Table) -> pa.Table:
    """A table that was read with today's schema, with what its older rows lack filled in.

    In version 1 every `drift` or `recurring` window both alarmed and was regrouped.
    """
    if name != "windows" or not table["alarm"].null_count:
        return table
    alarm = pc.is_in(table["status"], pa.array(["drift", "recurring"]))
    incident = pc.if_else(alarm, table["window_id"], None)
    for column, values in (("alarm", alarm), ("incident", incident), ("regrouped", alarm)):
        table = table.set_column(table.schema.get_field_index(column), column, values)
    return table
