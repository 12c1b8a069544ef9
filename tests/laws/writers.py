"""A writer for each input format. Each takes turns and a path without a suffix, and returns the path that it wrote."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import polars as pl

from tests.helpers import write_file
from tests.laws.transcripts import group_by_recording


class Writer(NamedTuple):
    """`format_name` is the registered format that reads the output of `write`."""

    format_name: str
    write: Callable


def write_lines(path, lines):
    return write_file(path, "".join(f"{line}\n" for line in lines))


def write_table(table, path):
    """Write `table` in the format that the suffix of `path` names."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    writers_by_suffix = {
        ".csv": table.write_csv,
        ".tsv": partial(table.write_csv, separator="\t"),
        ".json": table.write_json,
        ".jsonl": table.write_ndjson,
        ".parquet": table.write_parquet,
        ".xlsx": table.write_excel,
    }
    writers_by_suffix[path.suffix](path)
    return path


def write_utterance_table(turns, stem, suffix=".csv"):
    table = pl.DataFrame({"id": [turn.id for turn in turns], "text": [turn.text for turn in turns]})
    return write_table(table, f"{stem}{suffix}")


def write_keyed(turns, stem):
    return write_lines(f"{stem}.txt", (f"{turn.id} {turn.text}" for turn in turns))


def write_trn(turns, stem):
    return write_lines(f"{stem}.trn", (f"{turn.text} ({turn.id})" for turn in turns))


def write_kaldi(turns, stem):
    write_lines(f"{stem}/utt2spk", (f"{turn.id} {turn.speaker}" for turn in turns))
    return write_lines(f"{stem}/text", (f"{turn.id} {turn.text}" for turn in turns)).parent


def write_librispeech(turns, stem):
    for recording, recording_turns in group_by_recording(turns).items():
        write_keyed(recording_turns, f"{stem}/{recording}/{recording}.trans")
    return Path(stem)


def write_lhotse(turns, stem):
    supervisions = [
        {"id": turn.id, "recording_id": turn.id, "start": 0, "duration": turn.end - turn.start, "text": turn.text}
        for turn in turns
    ]
    return write_lines(f"{stem}.jsonl", map(json.dumps, supervisions))


def write_fleurs(turns, stem):
    lines = (f"{index}\t{turn.id}.wav\t{turn.text}\t{turn.text}\t|\t16000\tFEMALE" for index, turn in enumerate(turns))
    return write_lines(f"{stem}.tsv", lines)


def write_icefall(reference_turns, hypothesis_turns):
    lines = []
    for reference, hypothesis in zip(reference_turns, hypothesis_turns):
        lines += [f"{reference.id}:\tref={reference.text.split()}", f"{reference.id}:\thyp={hypothesis.text.split()}"]
    return {"data": write_lines("recogs-test.txt", lines)}


def write_paired_lines(reference_turns, hypothesis_turns):
    return {
        "data": write_lines("ref.txt", (turn.text for turn in reference_turns)),
        "hyp": write_lines("hyp.txt", (turn.text for turn in hypothesis_turns)),
        "format": "lines",
    }


def write_stm(turns, stem):
    lines = (f"{turn.recording} 1 {turn.speaker} {turn.start} {turn.end} {turn.text}" for turn in turns)
    return write_lines(f"{stem}.stm", lines)


def write_ctm(turns, stem):
    words = sorted((turn.recording, word.start, word.end, word.text) for turn in turns for word in turn.words)
    lines = (f"{recording} 1 {start} {end - start:.2f} {text}" for recording, start, end, text in words)
    return write_lines(f"{stem}.ctm", lines)


def write_seglst(turns, stem, format_time=float):
    segments = [
        {
            "session_id": turn.recording,
            "speaker": turn.speaker,
            "start_time": format_time(turn.start),
            "end_time": format_time(turn.end),
            "words": turn.text,
        }
        for turn in turns
    ]
    return write_file(f"{stem}.json", json.dumps(segments))


def write_turn_table(turns, stem, format_time=float):
    rows = [(turn.recording, turn.speaker, format_time(turn.start), format_time(turn.end), turn.text) for turn in turns]
    table = pl.DataFrame(rows, schema=["recording", "speaker", "start", "end", "text"], orient="row")
    return write_table(table, f"{stem}.csv")


def write_recordings(turns, stem, suffix, format_recording):
    """Write one file per recording to the directory `stem`. `format_recording` returns the content of a file."""
    for recording, recording_turns in group_by_recording(turns).items():
        write_file(f"{stem}/{recording}{suffix}", format_recording(recording_turns))
    return Path(stem)


def format_timecode(seconds, decimal_separator="."):
    return f"00:{int(seconds // 60):02}:{seconds % 60:06.3f}".replace(".", decimal_separator)


def format_srt(turns, template="{turn.text}"):
    return "\n".join(
        f"{number}\n{format_timecode(turn.start, ',')} --> {format_timecode(turn.end, ',')}\n"
        f"{template.format(turn=turn)}\n"
        for number, turn in enumerate(turns, 1)
    )


def format_vtt(turns, template="<v {turn.speaker}>{turn.text}"):
    cues = (
        f"{format_timecode(turn.start)} --> {format_timecode(turn.end)}\n{template.format(turn=turn)}\n"
        for turn in turns
    )
    return "\n".join(["WEBVTT\n", *cues])


def format_text(turns):
    return "\n".join(turn.text for turn in turns)


def format_whisper_tsv(turns):
    rows = (f"{round(turn.start * 1000)}\t{round(turn.end * 1000)}\t{turn.text}" for turn in turns)
    return "\n".join(["start\tend\ttext", *rows])


def format_whisper_json(turns):
    segments = [
        {
            "start": turn.start,
            "end": turn.end,
            "text": turn.text,
            "words": [{"word": word.text, "start": word.start, "end": word.end} for word in turn.words],
        }
        for turn in turns
    ]
    return json.dumps({"segments": segments})


def format_rev_json(turns):
    monologues = [
        {
            "speaker": turn.speaker,
            "elements": [{"value": word.text, "ts": word.start, "end_ts": word.end} for word in turn.words],
        }
        for turn in turns
    ]
    return json.dumps({"monologues": monologues})


def format_nlp(turns):
    rows = (f"{word.text}|{turn.speaker}|{word.start}|{word.end}||LC|[]" for turn in turns for word in turn.words)
    return "\n".join(["token|speaker|ts|endTs|punctuation|case|tags", *rows])


def group_by_speaker(turns):
    speakers = dict.fromkeys(turn.speaker for turn in turns)
    return {speaker: [turn for turn in turns if turn.speaker == speaker] for speaker in speakers}


def format_textgrid(turns):
    tiers = group_by_speaker(turns)
    end = max(turn.end for turn in turns)
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', f"0\n{end}\n<exists>\n{len(tiers)}"]
    for speaker, tier_turns in tiers.items():
        lines.append(f'"IntervalTier"\n"{speaker}"\n0\n{end}\n{len(tier_turns)}')
        lines += [f'{turn.start}\n{turn.end}\n"{turn.text}"' for turn in tier_turns]
    return "\n".join(lines)


def format_elan(turns):
    times = sorted({time for turn in turns for time in (turn.start, turn.end)})
    time_slots = "".join(f'<TIME_SLOT TIME_SLOT_ID="t{time}" TIME_VALUE="{round(time * 1000)}"/>' for time in times)
    tiers = []
    for speaker, tier_turns in group_by_speaker(turns).items():
        annotations = "".join(
            f'<ANNOTATION><ALIGNABLE_ANNOTATION ANNOTATION_ID="{turn.id}" TIME_SLOT_REF1="t{turn.start}" '
            f'TIME_SLOT_REF2="t{turn.end}"><ANNOTATION_VALUE>{turn.text}</ANNOTATION_VALUE>'
            "</ALIGNABLE_ANNOTATION></ANNOTATION>"
            for turn in tier_turns
        )
        tiers.append(f'<TIER TIER_ID="{speaker}">{annotations}</TIER>')
    return f"<ANNOTATION_DOCUMENT><TIME_ORDER>{time_slots}</TIME_ORDER>{''.join(tiers)}</ANNOTATION_DOCUMENT>"


def create_directory_writer(suffix, format_recording, format_name="transcripts"):
    return Writer(format_name, partial(write_recordings, suffix=suffix, format_recording=format_recording))


# Formats that identify each utterance by its id.
UTTERANCE_WRITERS = {
    "csv": Writer("table", write_utterance_table),
    "tsv": Writer("table", partial(write_utterance_table, suffix=".tsv")),
    "json": Writer("json", partial(write_utterance_table, suffix=".json")),
    "jsonl": Writer("json", partial(write_utterance_table, suffix=".jsonl")),
    "parquet": Writer("parquet", partial(write_utterance_table, suffix=".parquet")),
    "xlsx": Writer("spreadsheet", partial(write_utterance_table, suffix=".xlsx")),
    "keyed": Writer("keyed", write_keyed),
    "trn": Writer("trn", write_trn),
    "kaldi": Writer("kaldi", write_kaldi),
    "librispeech": Writer("librispeech", write_librispeech),
    "lhotse": Writer("lhotse", write_lhotse),
    "fleurs": Writer("fleurs", write_fleurs),
}
# Formats that contain whole recordings, in any segmentation.
RECORDING_WRITERS = {
    "stm": Writer("stm", write_stm),
    "ctm": Writer("ctm", write_ctm),
    "seglst": Writer("seglst", write_seglst),
    "turn-table": Writer("table", write_turn_table),
    "nlp": create_directory_writer(".nlp", format_nlp, "nlp"),
    "srt": create_directory_writer(".srt", format_srt),
    "vtt": create_directory_writer(".vtt", format_vtt),
    "text": create_directory_writer(".txt", format_text),
    "whisper-tsv": create_directory_writer(".tsv", format_whisper_tsv),
    "whisper-json": create_directory_writer(".json", format_whisper_json),
    "rev-json": create_directory_writer(".json", format_rev_json),
    "textgrid": create_directory_writer(".TextGrid", format_textgrid),
    "elan": create_directory_writer(".eaf", format_elan),
}
# Formats that apply to both references and hypotheses. `write` takes the turns of both, and returns pifa's options.
PAIR_WRITERS = {"icefall": Writer("icefall", write_icefall), "lines": Writer("lines", write_paired_lines)}
WRITERS = UTTERANCE_WRITERS | RECORDING_WRITERS | PAIR_WRITERS
# The last writer of each registered format, for the laws that do not depend on the dialect.
WRITER_NAME_BY_FORMAT = {writer.format_name: name for name, writer in WRITERS.items()}

REASONS_FOR_NO_WRITER = {
    "audio": "Audio files contain no transcript.",
    "csv": "An alias of the format 'table'.",
    "tsv": "An alias of the format 'table'.",
}


def write_inputs(writer_name, side, reference_turns, hypothesis_turns):
    """Write `side` ("ref", "hyp" or "both") with `writer_name`, and the remaining side as CSV or STM.

    Return the options.
    """
    write = WRITERS[writer_name].write
    if writer_name in PAIR_WRITERS:
        return write(reference_turns, hypothesis_turns)
    write_default = write_utterance_table if writer_name in UTTERANCE_WRITERS else write_stm
    write_reference = write_default if side == "hyp" else write
    write_hypothesis = write_default if side == "ref" else write
    return {"data": write_reference(reference_turns, "ref"), "hyp": write_hypothesis(hypothesis_turns, "hyp")}
