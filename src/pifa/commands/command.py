"""The decorator of the public functions, which validates their options and writes the report and exports."""

import inspect
import re
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import wraps
from pathlib import Path, PurePath
from typing import Any, Literal, get_args, get_origin, get_type_hints

from pifa.commands.option_parsing import ensure_list, expand_path, format_flag, parse_named_inputs
from pifa.commands.results import Invocation, Result
from pifa.errors import PifaError
from pifa.formatting import format_choices, format_list
from pifa.io.write import check_distinct_outputs, check_output
from pifa.parallel import limit_blas_threads
from pifa.render import EXPORT_SUFFIXES, REPORT_SUFFIXES
from pifa.render.document import CommandLine

_MAX_ECHOED_VALUES = 50
_OUTPUT_OPTIONS = ("out", "words", "report", "export")


def define_command[**P, R: Result](function: Callable[P, R]) -> Callable[P, R]:
    """Wrap `function` to validate its options, record the equivalent command line, and write the report and exports.

    Args:
        function: A public function whose parameters are annotated as `Annotated[type, help_text]`. Its `**options`
            are annotated as `Unpack` of a TypedDict, whose keys appear as parameters in the wrapper's signature.
    """
    signature = _expand_options(inspect.signature(function))

    @wraps(function)
    def run_command(*args: P.args, **kwargs: P.kwargs) -> R:
        for name in kwargs:
            if name not in signature.parameters:
                raise TypeError(
                    f"{function.__name__}() has no option {name!r}. {format_choices(name, signature.parameters)}"
                )
        arguments: dict[str, Any] = dict(signature.bind(*args, **kwargs).arguments)
        for name, value in arguments.items():
            _check_value(signature.parameters[name], value)
        report_paths = ensure_list(arguments.get("report"))
        export_paths = ensure_list(arguments.get("export"))
        for paths, suffixes in ((report_paths, REPORT_SUFFIXES), (export_paths, EXPORT_SUFFIXES)):
            for path in paths:
                check_output(expand_path(path), [], suffixes)
        output_paths = {name: list(map(expand_path, ensure_list(arguments.get(name)))) for name in _OUTPUT_OPTIONS}
        output_paths["export"] += _list_table_exports(output_paths["export"], signature.return_annotation)
        check_distinct_outputs({format_flag(name): paths for name, paths in output_paths.items()})
        non_default_arguments = {
            name: value for name, value in arguments.items() if not _is_default(signature.parameters[name], value)
        }
        with limit_blas_threads():
            result = function(*args, **kwargs)
            command_line = CommandLine(function.__name__, list(_format_arguments(non_default_arguments)))
            report_path = str(report_paths[0]) if report_paths else None
            result.complete(Invocation(command_line, bool(arguments.get("no_text")), report_path))
        for path in report_paths:
            result.write_report(path, embed_audio=bool(arguments.get("embed_audio")))
        for path in export_paths:
            result.export(path)
        return result

    run_command.__signature__ = signature  # type: ignore[attr-defined]
    return run_command


def _list_table_exports(export_paths: Sequence[Path], result_type: object) -> list[Path]:
    """Return the paths STEM-TABLE.csv that the CSV `export_paths` may write.

    `result_type` is a Result class or a union of them.
    """
    csv_paths = [path for path in export_paths if path.suffix.lower() == ".csv"]
    if not csv_paths:
        return []
    result_classes = get_args(result_type) or [result_type]
    names = {name for result_class in result_classes for name in ("notes", *get_type_hints(result_class))}
    return [path.with_stem(f"{path.stem}-{name}") for path in csv_paths for name in names if not name.startswith("_")]


def _expand_options(signature: inspect.Signature) -> inspect.Signature:
    """Return `signature` with `**options` replaced by a keyword-only parameter for each key of its TypedDict."""
    parameters = []
    for parameter in signature.parameters.values():
        if parameter.kind is not parameter.VAR_KEYWORD:
            parameters.append(parameter)
            continue
        options_type = get_args(parameter.annotation)[0]
        for name, hint in get_type_hints(options_type, include_extras=True).items():
            default = False if get_args(hint)[0] is bool else None
            parameters.append(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=hint))
    return signature.replace(parameters=parameters)


def _check_value(parameter: inspect.Parameter, value: Any) -> None:
    if value is None:
        return
    option = format_flag(parameter.name)
    hint = get_args(parameter.annotation)[0]
    literal_types = [member for member in (hint, *get_args(hint)) if get_origin(member) is Literal]
    valid_values = [choice for literal_type in literal_types for choice in get_args(literal_type)]
    if valid_values and value not in valid_values:
        raise PifaError(f"{option} must be {format_list(valid_values, conjunction='or')}, not {value!r}.")
    if hint in (int, int | None) and value < 0:
        raise PifaError(f"{option} cannot be negative, got {value}.")


def _is_default(parameter: inspect.Parameter, value: Any) -> bool:
    return type(value) is type(parameter.default) and value == parameter.default


def _format_arguments(arguments: Mapping[str, Any]) -> Iterator[tuple[str, str | None]]:
    """Yield the (flag, shell-quoted value) pairs of the equivalent command line. A positional's flag is empty."""
    for name, value in arguments.items():
        option = "" if name in ("data", "plan") else format_flag(name)
        if value is True:
            yield option, None
            continue
        is_table = name in ("data", "hyp", "meta") and _is_inline_table(value)
        if isinstance(value, Mapping) and not is_table:
            formatted_values = _format_assignments(value)
        else:
            formatted_values = map(_format_value, ensure_list(value))
        yield from ((option, shlex.quote(text)) for text in formatted_values)


def _is_inline_table(value: object) -> bool:
    """Return whether `value` is itself one input, as a mapping of columns is, and not a collection of inputs."""
    return any(item is value for _, item in parse_named_inputs(value))


def _format_assignments(values: Mapping[str, Any]) -> Iterator[str]:
    for key, value in values.items():
        if isinstance(value, Mapping):
            yield from (f"{key}:{assignment}" for assignment in _format_assignments(value))
        else:
            yield f"{key}={','.join(map(_format_value, ensure_list(value)[:_MAX_ECHOED_VALUES]))}"


def _format_value(value: Any) -> str:
    """Format one option value for the recorded command line, shortening any absolute path in it."""
    if not isinstance(value, str | PurePath | int | float):
        return f"<{type(value).__name__}>"
    text = str(value)
    if re.search(r",(/|[A-Za-z]:\\)", text):
        return ",".join(map(_format_value, text.split(",")))
    name, separator, assigned_value = text.partition("=")
    if separator and not PurePath(name).is_absolute():
        return f"{name}={_format_value(assigned_value)}"
    path = PurePath(text)
    return _shorten_path(path).as_posix() if path.is_absolute() else text


def _shorten_path(path: PurePath) -> PurePath:
    """Return `path` relative to the working directory, if it is inside the working directory's parent.

    Otherwise, return the last 2 components of `path`.
    """
    working_directory = Path.cwd()
    for base_directory in (working_directory, *working_directory.parents[:1]):
        is_root = base_directory == base_directory.parent
        if not is_root and path.is_relative_to(base_directory):
            return path.relative_to(working_directory, walk_up=True)
    return PurePath(*path.parts[1:][-2:])
