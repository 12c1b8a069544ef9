"""Praat's TextGrid and ELAN's eaf: one tier per speaker."""

import re
from collections.abc import Iterator
from xml.etree import ElementTree

from pifa.errors import PifaError
from pifa.io.parsing.text_file import TextFile
from pifa.io.tables.segments import Segment

# Praat parses only standalone strings and numbers, so its long and short text formats yield the same values.
_TEXTGRID_VALUE = re.compile(r'"((?:[^"]|"")*)"|!.*|(?<!\S)(-?\d[\d.]*(?:e[-+]?\d+)?)(?!\S)')
_NON_SPEECH_TIER = re.compile(
    r"(?i)(^|[\W_])(phones?|phonemes?|syllables?|notes?|comments?|translation|gloss|noises?)$"
)


def read_textgrid(file: TextFile) -> list[Segment]:
    matches = _TEXTGRID_VALUE.finditer(file.text)
    values = (match[2] or match[1].replace('""', '"') for match in matches if match.lastindex)

    def read_values(count: int) -> list[str]:
        return [next(values) for _ in range(count)]

    segments = []
    try:
        _, object_class, _, _, tier_count = read_values(5)
        for _ in range(int(tier_count if object_class == "TextGrid" else object_class)):
            tier_class, tier_name, _, _, item_count = read_values(5)
            is_interval_tier = tier_class == "IntervalTier"
            items = [read_values(3 if is_interval_tier else 2) for _ in range(int(item_count))]
            if is_interval_tier and not _NON_SPEECH_TIER.search(tier_name):
                for start, end, text in items:
                    segments.append(Segment(" ".join(text.split()), float(start), float(end), tier_name))
    except (ValueError, StopIteration) as error:
        raise PifaError(f"{file.path}: is not a valid TextGrid. Save it from Praat as a text file.") from error
    return _drop_duplicate_tiers([segment for segment in segments if segment.text])


def _drop_duplicate_tiers(segments: list[Segment]) -> list[Segment]:
    """Drop each tier of 3 or more words that repeats an earlier tier, such as a word tier after a sentence tier."""
    words_by_tier: dict[str | None, list[str]] = {}
    for segment in segments:
        words_by_tier.setdefault(segment.speaker, []).extend(re.findall(r"\w+", segment.text.lower()))
    first_tiers = {tuple(words): tier for tier, words in reversed(words_by_tier.items())}.values()
    return [
        segment for segment in segments if len(words_by_tier[segment.speaker]) < 3 or segment.speaker in first_tiers
    ]


def read_elan(file: TextFile) -> list[Segment]:
    try:
        return list(_parse_annotations(ElementTree.fromstring(file.text)))
    except (ElementTree.ParseError, KeyError, ValueError) as error:
        raise PifaError(f"{file.path}: is not a valid ELAN file ({error}).") from error


def _parse_annotations(root: ElementTree.Element) -> Iterator[Segment]:
    """Yield the annotations of top-level tiers. Child tiers contain translations, glosses and single words."""
    slot_times = {slot.attrib["TIME_SLOT_ID"]: slot.get("TIME_VALUE") for slot in root.iter("TIME_SLOT")}
    for tier in root.iter("TIER"):
        if tier.get("PARENT_REF") or _NON_SPEECH_TIER.search(tier.attrib["TIER_ID"]):
            continue
        speaker = tier.get("PARTICIPANT") or tier.attrib["TIER_ID"]
        for annotation in tier.iter("ALIGNABLE_ANNOTATION"):
            times_ms = [slot_times[annotation.attrib[key]] for key in ("TIME_SLOT_REF1", "TIME_SLOT_REF2")]
            if text := " ".join(annotation.findtext("ANNOTATION_VALUE", "").split()):
                start, end = (float(time_ms) / 1000 if time_ms else None for time_ms in times_ms)
                yield Segment(text, start, end, speaker)
