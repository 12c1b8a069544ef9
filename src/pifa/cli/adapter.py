"""Generates each command from the signature of its API function, so that the two always have the same options."""

import inspect
import os
import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from types import NoneType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from cyclopts import Group, Parameter

from pifa.errors import PifaError

_HELP_HEADINGS = ("Data", "Options", "Advice", "Assumptions", "Reading", "Scoring", "Shaping", "Output")
_HELP_GROUPS = {name: Group(name, sort_key=index) for index, name in enumerate(_HELP_HEADINGS)}
_JSON_PARAMETER = inspect.Parameter(
    "json",
    inspect.Parameter.KEYWORD_ONLY,
    default=False,
    annotation=Annotated[bool, "Print one JSON object instead.", "Output"],
)


def build_cli_command(name: str) -> Callable[..., int]:
    function = getattr(import_module(f"pifa.commands.{name}"), name)

    def run_command(*data: Any, json: bool = False, **options: Any) -> int:
        result = function(*data, **options)
        try:
            print(result.to_json() if json else result, flush=True)
        except OSError as error:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            # Ignore a broken pipe, as with `| head`, so that the regression gate's exit code is preserved.
            if not isinstance(error, BrokenPipeError):
                raise PifaError(f"The output cannot be written ({error.strerror}).") from error
        return int(result.exit_code)

    api_parameters = inspect.signature(function).parameters.values()
    parameters = [_to_cli_parameter(parameter) for parameter in (*api_parameters, _JSON_PARAMETER)]
    run_command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run_command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    run_command.__doc__ = function.__doc__
    return run_command


def _to_cli_parameter(parameter: inspect.Parameter) -> inspect.Parameter:
    """Convert an API parameter, annotated as `Annotated[type, help_text, help_heading]`, to a cyclopts parameter."""
    hint, help_text, *headings = get_args(parameter.annotation)
    cli_type = _get_cli_type(hint)
    default_heading = "Options" if parameter.kind is parameter.KEYWORD_ONLY else "Data"
    option = Parameter(
        help=help_text,
        negative=(),
        group=_HELP_GROUPS[headings[0] if headings else default_heading],
        show_default=parameter.default not in (None, False),
        json_list=False,
        allow_leading_hyphen=parameter.name in ("snr", "effect"),
        consume_multiple=cli_type == list[str] and parameter.name in ("hyp", "meta"),
    )
    default = parameter.default
    if cli_type is str and type(default) in (int, float):
        default = str(default)
    is_positional = parameter.kind is inspect.Parameter.POSITIONAL_OR_KEYWORD
    return parameter.replace(
        default=default,
        annotation=Annotated[cli_type | None if default is None else cli_type, option],
        kind=inspect.Parameter.POSITIONAL_ONLY if is_positional else parameter.kind,
    )


def _get_cli_type(hint: Any) -> Any:
    """Return the command-line type for `hint`. Options that accept frames, mappings or functions take strings."""
    union_members = get_args(hint) if get_origin(hint) is Union else [hint]
    members = [member for member in union_members if member is not NoneType]
    if any(get_origin(member) is Sequence for member in members):
        return list[str]
    if len(members) == 1 and (members[0] in (bool, int, float) or get_origin(members[0]) is Literal):
        return members[0]
    return str
