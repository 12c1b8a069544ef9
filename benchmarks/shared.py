"""Paths of the public data that benchmarks and tests read, in a directory next to the repository."""

from pathlib import Path

SHARED_DIRECTORY = Path(__file__).resolve().parents[2] / "shared"
DATA_DIRECTORY = SHARED_DIRECTORY / "data"
PAPERS_DIRECTORY = SHARED_DIRECTORY / "papers"

ARTIE_PATH = DATA_DIRECTORY / "artie-bias/artie-bias-corpus.tsv"
ARTIE_SYSTEM_PATHS = {
    name: DATA_DIRECTORY / f"artie-bias/predictions/{stem}.tsv"
    for name, stem in {
        "amazon/en-US": "amazon/en-US/dec-9-2019",
        "amazon/en-GB": "amazon/en-GB/dec-9-2019",
        "amazon/en-IN": "amazon/en-IN/dec-9-2019",
        "google/en-US": "google/en-US/dec-4-2019",
        "google/en-GB": "google/en-GB/dec-5-2019",
        "google/en-IN": "google/en-IN/dec-5-2019",
        "deepspeech/v0-5-1": "deepspeech/v0-5-1",
        "deepspeech/v0-6-0": "deepspeech/v0-6-0",
        "deepspeech/v0-7-3": "deepspeech/v0-7-3",
    }.items()
}
EARNINGS_DIRECTORY = DATA_DIRECTORY / "earnings21"
MEETINGS_DIRECTORY = DATA_DIRECTORY / "meetings"
EDACC_SYSTEM_PATHS = {
    path.parent.name: path for path in sorted(DATA_DIRECTORY.glob("edacc-systems/*/transcripts.jsonl"))
}


def get_librispeech_path(test_set, system=None):
    """Return the references of `test_set` ('clean' or 'other'), or the hypotheses of `system` ('b1', 'b2' or 's5')."""
    pattern = f"hyp/test-{test_set}.{system}.*" if system else f"ref/test-{test_set}.*"
    return next((DATA_DIRECTORY / "librispeech-rnnt").glob(pattern))
