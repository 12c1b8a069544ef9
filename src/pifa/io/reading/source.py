"""Reading one input: detecting its format, and renaming its columns to their roles."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from pifa.errors import PifaError
from pifa.formatting import shorten_id
from pifa.io import formats
from pifa.io.formats import FORMATS, Contents, audio, frames, parquet
from pifa.io.parsing.text_file import TextFile, get_format_suffix
from pifa.io.reading import chunked_reader
from pifa.io.reading.inputs import Input, ReadRequest
from pifa.io.reading.path_names import shorten_paths
from pifa.io.reading.roles import Purpose, Roles, assign_roles
from pifa.io.reading.stored_markup import restore_markup
from pifa.io.reading.written_tables import convert_written_table, create_conversion_notes
from pifa.io.tables.columns import COUNT_COLUMNS, METADATA_ROLES, STRING_ROLES, normalize_column_name, parse_system_name
from pifa.io.tables.values import cast_numeric_columns
from pifa.notes import Note

# File names in an experiment's output directory.
RUN_MARKER = "pifa-run.json"
RUN_RESULTS = "results.csv"
STRESS_MARKER = ".pifa-stress"  # the result cache of a stress test, whose directory also has RUN_RESULTS
_MANIFEST_NAMES = ("manifest.csv", "metadata.csv", "metadata.jsonl", "metadata.parquet")


@dataclass(frozen=True)
class Source:
    """A parsed input. In `table`, a column that has a role is named after the role; `header` has the original names."""

    input: Input
    format: str
    table: pl.DataFrame
    roles: Roles
    header: Sequence[str]
    segments: pl.DataFrame | None = None
    notes: Sequence[Note] = ()
    files: Sequence[Path] = ()
    entities: pl.DataFrame | None = None
    path_system_names: frozenset[str] = frozenset()  # the shortened values of a `system` column that holds paths

    @property
    def label(self) -> str:
        return self.input.label

    def has_roles(self, *roles: str) -> bool:
        return all(role in self.table.columns for role in roles)

    def add_note(self, note: Note) -> Source:
        return replace(self, notes=[*self.notes, note])


def read_source(spec: Input, purpose: Purpose, request: ReadRequest | None = None) -> Source:
    """Parse one input, and assign roles to its columns.

    Args:
        spec: The path or data frame, with any explicit format, column roles and encoding.
        purpose: Determines the role of a generic text column.
        request: The options that apply to all inputs.
    """
    request = request or ReadRequest()
    try:
        with ExitStack() as exit_stack:
            format_name, contents = _parse_input(spec, request.sidecars, exit_stack)
            raw_table = parquet.convert_audio_structs(convert_written_table(contents.table.lazy()), request.needs_audio)
            conversion_notes = create_conversion_notes(contents.table.lazy())
            sample = raw_table.head(200).collect()
            if sample.is_empty():
                raise PifaError(f"{spec.label}: has no rows. Check that it was written in full.")
            roles = assign_roles(sample, spec.columns, purpose, request.metadata_column_names, spec.label)
            table = _apply_roles(raw_table, sample, roles, spec.path).collect()
        if "ref" in table.columns and purpose in ("ref", "results") and format_name not in formats.FORMATS_WITH_NULLS:
            table = table.with_columns(pl.col("ref").fill_null(""))
        table = restore_markup(table, spec.label)
        table, roles = _resolve_system_column(table, roles)
        shortened_names = _shorten_system_paths(table, roles)
        if shortened_names:
            table = table.with_columns(pl.col("system").replace(shortened_names))
        table = cast_numeric_columns(audio.add_segment_columns(table, ids_are_paths="id" not in roles.columns))
    except pl.exceptions.PolarsError as error:
        raise PifaError(f"{spec.label}: cannot be read as a table ({str(error).splitlines()[0]}).") from error
    return Source(
        input=spec,
        format=format_name,
        table=table,
        roles=roles,
        header=sample.columns,
        segments=contents.segments,
        notes=[*contents.notes, *conversion_notes, *roles.notes],
        files=contents.files,
        entities=contents.entities,
        path_system_names=frozenset(shortened_names.values()),
    )


def _parse_input(spec: Input, sidecars: Sequence[Path], exit_stack: ExitStack) -> tuple[str, Contents]:
    """Return the format and the contents of `spec`. Closing `exit_stack` deletes the files behind a lazy table."""
    if spec.path is None:
        return "frame", Contents(frames.read_frame(spec.path_or_frame))
    if not spec.path.exists():
        is_sentence = " " in spec.path.name and not spec.path.suffix
        hint = ' Texts go in a table: {"ref": [...], "hyp": [...]}.' if is_sentence else ""
        raise PifaError(f"{spec.path}: no such file or directory.{hint}")
    path = spec.path if spec.format else _find_manifest(spec.path) or spec.path
    column_names = [name for names in spec.columns.values() for name in names]
    file = TextFile(path, spec.encoding, column_names, sidecars=sidecars)
    if (header := chunked_reader.read_chunk_header(path)) is not None:
        format_name = spec.format or ("table" if header else "json")
        temporary_directory = Path(exit_stack.enter_context(TemporaryDirectory()))
        table = chunked_reader.scan_in_chunks(
            file, header, lambda chunk: _read_file(format_name, chunk).table.lazy().collect(), temporary_directory
        )
        return format_name, Contents(table, files=[path])
    format_name = spec.format or _detect_format(file)
    contents = _read_file(format_name, file)
    contents = replace(contents, notes=[*file.get_decoding_notes(), *contents.notes], files=[path, *contents.files])
    return format_name, contents


def _find_manifest(directory: Path) -> Path | None:
    if not directory.is_dir():
        return None
    has_results = any((directory / marker).is_file() for marker in (RUN_MARKER, STRESS_MARKER))
    names = [*_MANIFEST_NAMES, RUN_RESULTS] if has_results else _MANIFEST_NAMES
    return next((directory / name for name in names if (directory / name).is_file()), None)


def _detect_format(file: TextFile) -> str:
    for name in _iterate_candidate_formats(file):
        if FORMATS.load_entry(name, "--format").recognizes(file):
            return name
    raise PifaError(f"{file.path}: contains no manifest, Kaldi files, transcripts or audio. Specify a file.")


def _iterate_candidate_formats(file: TextFile) -> Iterator[str]:
    if file.path.is_dir():
        yield from formats.DIRECTORY_FORMATS[:2]
        yield from FORMATS.plugins
        yield from formats.DIRECTORY_FORMATS[2:]
        return
    yield from formats.BINARY_FORMATS
    if get_format_suffix(file.path) not in (".csv", ".tsv", ".jsonl"):  # scanning entry points is slow
        yield from FORMATS.plugins
    if file.head:
        yield from formats.TEXT_FORMATS
        yield from formats.FALLBACK_FORMATS
    else:
        yield "lines"


def _read_file(format_name: str, file: TextFile) -> Contents:
    contents = FORMATS.load_entry(format_name, "--format").read(file)
    return contents if isinstance(contents, Contents) else Contents(contents)


def _resolve_system_column(table: pl.DataFrame, roles: Roles) -> tuple[pl.DataFrame, Roles]:
    """Validate an inferred `system` column.

    If no id repeats, a column such as `model` identifies devices rather than systems, so it loses the role.
    """
    if "system" in roles.explicit_roles or "system" not in roles.columns or "system" not in table.columns:
        return table, roles
    systems = table["system"].drop_nulls().unique()
    original_name = roles.columns["system"][0]
    is_ambiguous = len(systems) > 1 and original_name != "system"
    if is_ambiguous and "id" in roles.columns and table["id"].n_unique() == table.height:
        columns = {role: names for role, names in roles.columns.items() if role != "system"}
        return table.rename({"system": original_name}), replace(roles, columns=columns)
    return table, roles


def _shorten_system_paths(table: pl.DataFrame, roles: Roles) -> dict[str, str]:
    """Return a short name for each path in an inferred `system` column."""
    if "system" in roles.explicit_roles or "system" not in roles.columns or "system" not in table.columns:
        return {}
    paths = [name for name in table["system"].drop_nulls().unique().sort() if shorten_id(name) != name]
    return dict(zip(paths, shorten_paths(paths))) if paths else {}


def _apply_roles(table: pl.LazyFrame, sample: pl.DataFrame, roles: Roles, path: Path | None) -> pl.LazyFrame:
    """Rename columns to their roles, and unpivot the hypothesis columns of a wide table."""
    expressions = _build_role_expressions(sample, roles, path)
    renamed_columns = {
        column
        for role, columns in roles.columns.items()
        for column in columns
        if role not in METADATA_ROLES or normalize_column_name(column) == role
    }
    # A column that has a role's name but not the role, such as a `length` in seconds, gets a suffix.
    reserved_names = {*expressions, *COUNT_COLUMNS}
    other_columns = [
        pl.col(name).alias(f"{name}_column" if name in reserved_names else name)
        for name in sample.columns
        if name not in renamed_columns
    ]
    hyp_columns = roles.columns.get("hyp", [])
    if len(hyp_columns) < 2:
        return table.select(*(column.alias(role) for role, column in expressions.items()), *other_columns)
    return pl.concat(
        table.select(
            *(column.alias(role) for role, column in expressions.items() if role not in ("hyp", "system")),
            _cast_for_role("hyp", sample[hyp_column]).alias("hyp"),
            pl.lit(parse_system_name(hyp_column) or hyp_column).alias("system"),
            *other_columns,
        )
        for hyp_column in hyp_columns
    )


def _build_role_expressions(sample: pl.DataFrame, roles: Roles, path: Path | None) -> dict[str, pl.Expr]:
    expressions = {role: _cast_for_role(role, sample[columns[0]]) for role, columns in roles.columns.items()}
    ref_columns = roles.columns.get("ref", [])
    if len(ref_columns) > 1 or (ref_columns and sample[ref_columns[0]].dtype == pl.List):
        all_refs = pl.concat_list(ref_columns).list.drop_nulls()
        # Drop placeholders such as a dash, which would match an empty hypothesis with no errors.
        other_refs = all_refs.list.slice(1).list.filter(~pl.element().str.contains(r"(?i)^(\W*|n/a)$"))
        expressions |= {"ref": all_refs.list.first(), "other_refs": other_refs}
    if "audio" in expressions:
        audio = expressions["audio"]
        if "id" not in expressions:
            offsets = [pl.col(name).cast(pl.Float64, strict=False) for name in roles.columns.get("offset", [])]
            expressions["id"] = pl.concat_str(audio, *offsets, separator="@", ignore_nulls=True)
        expressions["audio"] = _resolve_audio_paths(audio, sample.select(audio).to_series(), path)
    return expressions


def _cast_for_role(role: str, sample: pl.Series) -> pl.Expr:
    column = pl.col(sample.name)
    if role not in STRING_ROLES:
        return column
    if sample.dtype == pl.List:
        return column.cast(pl.List(pl.String)).list.join(" ")
    if sample.dtype.is_float():  # pandas converts integer ids to floats if one is missing
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    text = column.cast(pl.String)
    return text if role in ("ref", "hyp") else text.str.strip_chars()


def _resolve_audio_paths(audio: pl.Expr, sample: pl.Series, manifest_path: Path | None) -> pl.Expr:
    """Resolve relative `audio` paths against the first candidate directory that contains a file of `sample`.

    The candidates are the manifest's directory, the audio directories of Common Voice and FLEURS, and the working
    directories of a Kaldi recipe.
    """
    if manifest_path is None:
        manifest_directory = Path()
    else:
        manifest_directory = manifest_path if manifest_path.is_dir() else manifest_path.parent
    sample = sample.drop_nulls().head(5).str.replace(r":\d+$", "")  # remove the offset into a Kaldi archive
    file_names = [name for name in sample if len(name) < 250 and "\0" not in name]
    split_name = manifest_path.stem if manifest_path else ""
    candidates = (
        manifest_directory,
        manifest_directory / "clips",
        manifest_directory / "audios",
        manifest_directory / "audio" / split_name,
        manifest_directory / split_name,
        Path(),
        *manifest_directory.absolute().parents[:2],
    )
    matches = (directory for directory in candidates if any((directory / name).is_file() for name in file_names))
    base_directory = next(matches, manifest_directory)
    is_absolute_or_pipe = audio.str.contains(r"^(/|[A-Za-z]:[\\/])|\|$")
    return pl.when(is_absolute_or_pipe).then(audio).otherwise(pl.lit(f"{base_directory.absolute()}/") + audio)
