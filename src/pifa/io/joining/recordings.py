"""Matching hypotheses of whole recordings to references that are segmented differently."""

import polars as pl

from pifa.errors import PifaError
from pifa.formatting import quote_items
from pifa.io.annotations import Annotations
from pifa.io.reading.source import Source
from pifa.io.tables import ids
from pifa.io.tables.segments import (
    SEGMENT_SCHEMA,
    add_recording_ids,
    build_timed_words,
    convert_turns_to_segments,
    merge_segments_by_recording,
    sort_segments,
)

# Formats in which the recording id is the file name.
_FILE_NAME_ID_FORMATS = ("transcripts", "nlp")


def match_recordings(refs: pl.DataFrame, hyp_source: Source, ref_source: Source) -> tuple[pl.DataFrame, Annotations]:
    """Return the hypotheses of `hyp_source` under the ids of `refs`, and the annotations of those rows.

    If the rows of `refs` are turns, the hypotheses are empty, and the annotations hold the segments of each track.
    """
    hyps = hyp_source.table
    has_key = hyp_source.has_roles("id") or hyp_source.has_roles("recording")
    if "id" not in refs.columns or "hyp" not in hyps.columns or not has_key:
        return hyps, Annotations()
    id_overlap = 0.0
    if hyp_source.has_roles("id"):
        id_overlap = ids.compute_jaccard_index(*ids.normalize_join_keys(hyps["id"], refs["id"]))
    segments = hyp_source.segments
    if segments is None:
        if id_overlap or "recording" not in refs.columns or hyp_source.has_roles("system"):
            return hyps, Annotations()
        segments = convert_turns_to_segments(hyps, "hyp")
    ref_recordings = refs["recording" if "recording" in refs.columns else "id"].cast(pl.String)
    has_file_name_ids = any(source.format in _FILE_NAME_ID_FORMATS for source in (hyp_source, ref_source))
    if has_file_name_ids and ref_recordings.n_unique() == segments["recording"].n_unique() == 1:
        segments = segments.with_columns(recording=pl.lit(ref_recordings[0]))
    ref_tracks, hyp_tracks = _compute_track_ids(refs, ref_recordings, segments)
    has_reference = hyp_tracks.is_in(ref_tracks.implode())
    if "recording" not in refs.columns or not has_reference.any():
        has_matching_turn_ids = hyp_source.has_roles("recording") and id_overlap > 0
        if has_matching_turn_ids or hyp_source.segments is None:
            return hyps, Annotations()
        return _merge_recordings(segments)
    if hyp_source.format == "ctm" and (unmatched_tracks := hyp_tracks.filter(~has_reference).unique().sort()).len():
        raise PifaError(
            f"{hyp_source.label}: has words for {quote_items(unmatched_tracks)}, which the references do not have "
            f"({quote_items(ref_tracks.unique().sort())}). Remove them, or add their segments."
        )
    segments = sort_segments(segments.with_columns(track=hyp_tracks))
    turns = refs.select("id", track=ref_tracks).join(
        segments.select("track").unique(maintain_order=True), on="track", how="right", maintain_order="left"
    )
    # A track with no reference uses the track id as its id, so that it is reported as unmatched.
    turns = turns.with_columns(pl.col("id").fill_null(pl.col("track"))).with_row_index("row")
    if id_overlap == 1 and _has_same_segmentation(refs, hyps):
        method = "ids"
        turn_hyps = turns.select("id").join(hyps.select("id", "hyp"), on="id", how="left", maintain_order="left")
    else:
        method = "times" if hyp_source.format == "ctm" and ref_source.format in ("stm", "kaldi") else "words"
        turn_hyps = turns.select("id", hyp=pl.lit(""))
    first_turns = turns.select("row", "track").unique("track", keep="first", maintain_order=True)
    track_segments = first_turns.join(segments, on="track", maintain_order="left_right").select("row", *SEGMENT_SCHEMA)
    return turn_hyps, Annotations(tracks=turns.select("row", "track", method=pl.lit(method)), segments=track_segments)


def _merge_recordings(segments: pl.DataFrame) -> tuple[pl.DataFrame, Annotations]:
    """Return one hypothesis for each recording, and the times and confidences of its words."""
    hyps = merge_segments_by_recording(segments).rename({"text": "hyp"})
    segments = add_recording_ids(segments).join(hyps.select("id").with_row_index("row"), on="id", maintain_order="left")
    return hyps, Annotations(timed_words=build_timed_words(segments))


def _has_same_segmentation(refs: pl.DataFrame, hyps: pl.DataFrame) -> bool:
    key = ["id", "offset", "duration"]
    if not all(name in refs.columns and name in hyps.columns for name in key):
        return False
    key_strings = pl.col(key).cast(pl.String)
    return hyps.select(key_strings).join(refs.select(key_strings), on=key, how="anti").is_empty()


def _compute_track_ids(
    refs: pl.DataFrame, ref_recordings: pl.Series, segments: pl.DataFrame
) -> tuple[pl.Series, pl.Series]:
    """Return the normalised recording ids of `refs` and `segments`, with the channel appended if both have one."""
    ref_tracks, hyp_tracks = ids.normalize_join_keys(ref_recordings, segments["recording"])
    if "channel" in refs.columns and "channel" in segments.columns:
        ref_tracks = ref_tracks + " " + refs["channel"].cast(pl.String).str.to_lowercase()
        hyp_tracks = hyp_tracks + " " + segments["channel"].cast(pl.String).str.to_lowercase()
    return ref_tracks, hyp_tracks
