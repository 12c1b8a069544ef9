"""Print docs/api.md, generated from the function signatures, the result classes and the table schemas."""

import inspect
import sys
from functools import cached_property
from typing import get_args, get_type_hints

import pifa
from pifa.cli import COMMANDS
from pifa.schemas import Row, get_column_specs

INTRODUCTION = """# Python API

`scripts/api_reference.py` writes this page from the code. Each function is also a command, in which `speaker_from` is
`--speaker-from`. Bad input raises `pifa.PifaError`. Rates are fractions, and what is unknown is null."""


def format_table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines)


def collect_options():
    """Return the names of the commands that accept each (option name, help text) pair."""
    commands_by_option = {}
    for command in COMMANDS:
        for parameter in inspect.signature(getattr(pifa, command)).parameters.values():
            commands_by_option.setdefault((parameter.name, get_args(parameter.annotation)[1]), []).append(command)
    return commands_by_option


def document_functions():
    options = [(f"`{name}`", help_text, commands) for (name, help_text), commands in collect_options().items()]
    for command in COMMANDS:
        function = getattr(pifa, command)
        annotation = inspect.signature(function).return_annotation
        return_types = " or ".join(f"`{return_type.__name__}`" for return_type in get_args(annotation) or [annotation])
        yield f"### {command}\n\n{function.__doc__} Returns {return_types}."
        if specific_options := [(name, help_text) for name, help_text, commands in options if commands == [command]]:
            yield format_table(["Option", "Meaning"], specific_options)
        if shared_names := [name for name, _, commands in options if command in commands and len(commands) > 1]:
            yield f"Also {', '.join(shared_names)}."
    shared_options = [(name, help_text) for name, help_text, commands in options if len(commands) > 1]
    yield "### Shared options"
    yield format_table(["Option", "Meaning"], shared_options)


def get_row_types(result_class):
    """Return the row type of each table in `result_class`, or None for a table whose columns depend on the input."""
    hints = get_type_hints(result_class, include_extras=True)
    for name, member in inspect.getmembers(result_class, lambda member: isinstance(member, property | cached_property)):
        hints[name] = inspect.signature(getattr(member, "fget", None) or member.func).return_annotation
    table_hints = {name: hint for name, hint in hints.items() if "DataFrame" in str(hint) and name != "tables"}
    return {name: getattr(hint, "__metadata__", [None])[0] for name, hint in table_hints.items()}


def is_result_class(value):
    return inspect.isclass(value) and issubclass(value, pifa.Result) and value is not pifa.Result


def document_results():
    exports = [getattr(pifa, name) for name in ("Score", *pifa.__all__)]
    row_types_by_result = {result.__name__: get_row_types(result) for result in filter(is_result_class, exports)}
    summary_rows = [
        (f"`{result_name}`", ", ".join(f"`{table_name}`" for table_name in row_types))
        for result_name, row_types in row_types_by_result.items()
    ]
    yield format_table(["Result", "Its tables"], summary_rows)

    distinct_tables = dict.fromkeys(item for row_types in row_types_by_result.values() for item in row_types.items())
    documented_columns = {}
    for table_name, row_type in distinct_tables:
        if row_type is None:
            continue
        base_type = next(
            (base for base in row_type.__mro__[1:] if base is not Row and base in documented_columns), None
        )
        descriptions = {column: spec.description for column, spec in get_column_specs(row_type).items()}
        inherited_columns = documented_columns.get(base_type, ())
        documented_columns[row_type] = descriptions
        rows = [(f"`{column}`", text) for column, text in descriptions.items() if column not in inherited_columns]
        yield f"### {table_name}, further columns" if base_type else f"### {table_name}"
        yield row_type.__doc__
        yield format_table(["Column", "Meaning"], rows)


if __name__ == "__main__":
    blocks = [INTRODUCTION, "## Functions", *document_functions(), "## Results", *document_results()]
    sys.stdout.buffer.write(("\n\n".join(blocks) + "\n").encode())
