"""The JSON transcript of one recording, from recognition services and Whisper implementations."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from pifa.io.tables.segments import Segment

type Json = dict[str, Any]
_TICKS_PER_SECOND = 1e7
_MS_PER_SECOND = 1e3


def parse_segments(document: Any) -> list[Segment] | None:
    """Return the segments of `document`, or None if it matches no supported schema.

    Args:
        document: A value from `records.parse_documents`, which decodes numbers as strings.

    >>> [segment] = parse_segments({"segments": [{"text": " Hello.", "start": "0", "end": "1.5"}]})
    >>> segment.text, segment.start, segment.end
    ('Hello.', 0.0, 1.5)
    """
    match document:
        case {"results": {"transcripts": list()} as results}:
            return _parse_amazon(results)
        case {"results": {"channels": list(channels)}}:
            return list(_parse_deepgram(channels))
        case {"results": [{"results": list()} as job]} | ({"results": list(), "result_index": _} as job):
            return list(_parse_ibm(job))
        case {"results": [{"type": "word" | "punctuation" | "entity"}, *_] as items} | {
            "job": _,
            "results": list(items),
        }:
            return _attach_punctuation(map(_parse_speechmatics, items))
        case {"results": [{"alternatives": list()}, *_] as results} | {"response": {"results": list(results)}}:
            return _parse_google(results)
        case {"job": _, "words": list(words)}:
            return _attach_punctuation(_parse_speechmatics_v1(word, document.get("speakers") or []) for word in words)
        case {"monologues": list(monologues)}:
            return _attach_punctuation(_parse_rev(monologues))
        case {"recognizedPhrases": list(phrases)}:
            return [
                _parse_azure(phrase, phrase["nBest"][0]["display"], "InTicks", _TICKS_PER_SECOND)
                for phrase in phrases
                if phrase.get("nBest")
            ]
        case {"combinedPhrases": list(), "phrases": list(phrases)}:
            return [_parse_azure(phrase, phrase["text"], "Milliseconds", _MS_PER_SECOND) for phrase in phrases]
        case {"RecognitionStatus": _, "DisplayText": str(text)}:
            return [Segment(text)]
        case {"audio_url": _, "words": list(words)}:  # AssemblyAI
            return [_parse_item(word, "text", units_per_second=_MS_PER_SECOND) for word in words]
        case {"transcription": list(items)}:  # whisper.cpp
            return [_parse_item(item | item.get("offsets", {}), "text", "from", "to", _MS_PER_SECOND) for item in items]
        case {"segments": list(items)} if all(map(_is_whisper_segment, items)):
            return [segment for item in items for segment in _parse_whisper(item)] or [
                Segment(document.get("text") or "")
            ]
        case [_, *_] if all(_is_whisper_segment(item) and "avg_logprob" in item for item in document):  # faster-whisper
            return [segment for item in document for segment in _parse_whisper(item)]
        case {"chunks": [{"timestamp": list()}, *_] as chunks}:
            return list(map(_parse_hugging_face, chunks))
        case {"text": str(), "words": [{"word": _, "start": _}, *_]}:  # OpenAI, with word timestamps only
            return _parse_whisper(document)
    return None


def _parse_number(value: Any, units_per_second: float = 1) -> float | None:
    if isinstance(value, dict):  # a protobuf duration
        return float(value.get("seconds", 0)) + float(value.get("nanos", 0)) / 1e9
    return None if value is None else float(value.removesuffix("s")) / units_per_second


def _parse_item(
    item: Json, text_key: str, start_key: str = "start", end_key: str = "end", units_per_second: float = 1
) -> Segment:
    confidence = next((item[key] for key in ("confidence", "probability", "score") if key in item), None)
    start = _parse_number(item.get(start_key), units_per_second)
    end = _parse_number(item.get(end_key), units_per_second)
    return Segment(str(item[text_key]).strip(), start, end, item.get("speaker"), _parse_number(confidence))


def _attach_punctuation(segments: Iterable[Segment]) -> list[Segment]:
    """Append each segment that contains only punctuation to the preceding word."""
    words: list[Segment] = []
    for segment in segments:
        if words and not any(map(str.isalnum, segment.text)) and segment.text not in "%$&":
            words[-1] = words[-1]._replace(text=words[-1].text + segment.text)
        else:
            words.append(segment)
    return words


def _parse_amazon(results: Json) -> list[Segment]:
    speaker_turns = (results.get("speaker_labels") or {}).get("segments", [])
    speakers = {item["start_time"]: item["speaker_label"] for turn in speaker_turns for item in turn.get("items", [])}
    words = []
    for item in results.get("items", []):
        word = _parse_item(item | item["alternatives"][0], "content", "start_time", "end_time")
        speaker = item.get("speaker_label") or speakers.get(item.get("start_time")) or item.get("channel_label")
        words.append(word._replace(speaker=speaker))
    return _attach_punctuation(words) or [Segment(item["transcript"]) for item in results["transcripts"]]


def _parse_deepgram(channels: Sequence[Json]) -> Iterator[Segment]:
    for channel_index, channel in enumerate(channels):
        hypothesis = channel["alternatives"][0]
        words = [
            _parse_item(word, "punctuated_word" if "punctuated_word" in word else "word")
            for word in hypothesis.get("words", [])
        ]
        for segment in words or [Segment(hypothesis["transcript"])]:
            yield segment._replace(speaker=f"{channel_index}{segment.speaker or ''}") if len(channels) > 1 else segment


def _parse_ibm(job: Json) -> Iterator[Segment]:
    speakers = {label["from"]: label["speaker"] for label in job.get("speaker_labels", [])}
    for result in job["results"]:
        if not result.get("final", True):
            continue
        hypothesis = result["alternatives"][0]
        timestamps = hypothesis.get("timestamps", [])
        confidences = hypothesis.get("word_confidence")
        for index, (word, start, end) in enumerate(timestamps):
            confidence = _parse_number(confidences[index][1]) if confidences else None
            yield Segment(word, float(start), float(end), speakers.get(start), confidence)
        if not timestamps:
            yield Segment(hypothesis["transcript"])


def _parse_google(results: Sequence[Json]) -> list[Segment]:
    hypotheses = [result["alternatives"][0] for result in results if result.get("alternatives")]
    # With diarisation, version 1 of the API repeats every word in the last result.
    if len(hypotheses) > 1 and not hypotheses[-1].get("transcript") and hypotheses[-1].get("words"):
        hypotheses = hypotheses[-1:]
    segments = []
    for hypothesis in hypotheses:
        for word in hypothesis.get("words", []):
            start_key, end_key = ("startOffset", "endOffset") if "endOffset" in word else ("startTime", "endTime")
            defaults = {
                start_key: "0" if end_key in word else None,  # the API omits a start time of 0
                "speaker": word.get("speakerLabel") or word.get("speakerTag"),
            }
            segments.append(_parse_item(defaults | word, "word", start_key, end_key))
        if not hypothesis.get("words"):
            segments.append(Segment(hypothesis.get("transcript", "")))
    return segments


def _parse_speechmatics(item: Json) -> Segment:
    return _parse_item(item | item["alternatives"][0], "content", "start_time", "end_time")


def _parse_speechmatics_v1(word: Json, speaker_turns: Sequence[Json]) -> Segment:
    start = float(word["time"])
    speaker = next((turn["name"] for turn in reversed(speaker_turns) if float(turn["time"]) <= start), None)
    return Segment(word["name"], start, start + float(word["duration"]), speaker, _parse_number(word.get("confidence")))


def _parse_rev(monologues: Sequence[Json]) -> Iterator[Segment]:
    for monologue in monologues:
        for item in monologue["elements"]:
            if item["value"].strip():
                yield _parse_item(item, "value", "ts", "end_ts")._replace(speaker=monologue.get("speaker"))


def _parse_azure(phrase: Json, text: str, unit_suffix: str, units_per_second: float) -> Segment:
    start, duration = (float(phrase[name + unit_suffix]) / units_per_second for name in ("offset", "duration"))
    confidence = _parse_number(phrase.get("nBest", [phrase])[0].get("confidence"))
    return Segment(text, start, start + duration, phrase.get("speaker") or phrase.get("channel"), confidence)


def _parse_hugging_face(chunk: Json) -> Segment:
    text = chunk["text"].strip()
    start = chunk["timestamp"][0]
    end = chunk["timestamp"][1] or start  # the last chunk's end can be null
    return Segment(text, _parse_number(start), _parse_number(end))


def _is_whisper_segment(item: Any) -> bool:
    return isinstance(item, dict) and "text" in item and not {"ref", "hyp", "audio", "pred_text"} & set(item)


def _parse_whisper(item: Json) -> list[Segment]:
    """Return one segment per word if `item` has a timestamp for each word of its text, and otherwise one segment."""
    segment = _parse_item(item, "text")
    raw_words = item.get("words") or []
    words = [_parse_item({"speaker": segment.speaker} | word, "word") for word in raw_words if "word" in word]
    word_texts = segment.text.split()
    if len(words) != len(word_texts) or any(word.start is None for word in words):
        return [segment]
    return [word._replace(text=text) for word, text in zip(words, word_texts)]
