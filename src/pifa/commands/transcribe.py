from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Unpack

import polars as pl

from pifa.analyzers.manifest import ManifestAnalyzer
from pifa.audio.manifest import build_clips, build_failure_notes, split_failures
from pifa.commands.audio import AudioOptions, Manifest
from pifa.commands.command import define_command
from pifa.commands.decoding import BatchSize, Language, Timeout
from pifa.commands.option_parsing import expand_path
from pifa.commands.options import File, Inputs, OutputFile
from pifa.commands.pipeline import check_table_output, read_utterances, save_table
from pifa.commands.request import Request
from pifa.errors import PifaError
from pifa.fingerprint import compute_fingerprint
from pifa.formatting import format_count
from pifa.io.tables.columns import ALIASES
from pifa.notes import Note
from pifa.recognizers.decoder import Decoder


@define_command
def transcribe(
    data: Annotated[Inputs, "Manifests, or folders of audio."],
    *,
    out: OutputFile = None,
    model: Annotated[
        File | Callable[[str], str] | None,
        "A Hugging Face model's name or folder, or FILE.py:FUNCTION that turns an audio path into text.",
    ] = None,
    command: Annotated[
        str | Sequence[str] | None,
        "A program that prints one file's transcript. {audio} is the file, {wav} a 16 kHz mono copy.",
    ] = None,
    name: Annotated[str | None, "The system's name (default: the model's)."] = None,
    language: Language = None,
    batch_size: BatchSize = 8,
    timeout: Timeout = 600,
    **options: Unpack[AudioOptions],
) -> Manifest:
    """Run a recogniser over a manifest, and add its output as `hyp`."""
    if (model is None) == (command is None):
        raise PifaError("Specify the recogniser with exactly one of --model and --command.")
    request = Request.from_options(data, options, needs_audio=True)
    corpus = read_utterances(request)
    check_table_output(out, request, corpus)
    clips = build_clips(corpus.table, request.allows_pipes)
    decoder = Decoder.from_command(command or "", timeout) if model is None else Decoder.from_model(model, language)
    system_name = name or decoder.name
    identity = compute_fingerprint(decoder.transcriber.identity, name)
    with TemporaryDirectory() as temporary_directory:
        if out:
            output_path = expand_path(out)
            cache_path = output_path.with_name(f".{output_path.name}.progress")
        else:
            cache_path = Path(temporary_directory, "progress")
        results, cache_hit_count = decoder.decode_clips(
            clips, cache_path, request.workers, batch_size, "Transcribing", identity
        )
    table, transcripts, failures = split_failures(corpus.table, results)
    notes = build_failure_notes(failures, t"are not in the output; a rerun tries only those")
    if cache_hit_count:
        message = (
            t"{format_count(cache_hit_count, 'transcript'):public} came from an earlier, unfinished run. If the "
            t"recogniser has changed since, remove {cache_path.name} and run again."
        )
        notes.append(Note("resumed", message))
    if not any(transcripts):
        message = t"Every transcript is empty. A command must print its transcript, and a function return it."
        notes.append(Note("empty-transcripts", message))
    table = table.with_columns(system=pl.lit(system_name), hyp=pl.Series(transcripts, dtype=pl.String))
    input_roles = [role for role in ALIASES if role not in ("hyp", "system")]
    save_table(corpus.restore_column_names(table, input_roles), out, request, corpus)
    if failures.is_empty():
        cache_path.unlink(missing_ok=True)
    analyzer = ManifestAnalyzer(table, failures, added_columns=[], is_saved=bool(out))
    return Manifest([analyzer], request.replace_method(system_name), corpus, notes=notes, output_path=out)
