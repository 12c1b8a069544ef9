"""Short, distinct names for systems and test sets, derived from their paths."""

import re
from collections.abc import Sequence
from pathlib import Path

_DATA_SUFFIXES = re.compile(
    r"(?i)(\.(csv|tsv|txt|jsonl?|ndjson|parquet|xlsx?|ods|srt|vtt|nlp|textgrid|eaf|seglst|trn|ctm|stm|hyp|ref))*(\.gz)?$"
)
_GENERIC_STEM = re.compile(r"(?i)(hyps?|hypothes[ie]s|text|transcripts?|predictions?|preds?|output|results?|manifest)")
_WORD = re.compile(r"[^\W_]+(?:(?<=\d)\.\d[^\W_]*)*")


def strip_data_suffixes(path: Path) -> str:
    """Return `path` as an absolute POSIX path without the suffixes of data formats."""
    return _DATA_SUFFIXES.sub("", path.resolve().as_posix(), count=1)


def extract_path_words(path: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", path).lower()))


def shorten_paths(paths: Sequence[str]) -> list[str]:
    """Return for each path the shortest name that distinguishes it from the others. Equal paths get equal names.

    >>> shorten_paths(["/exp/base/hyp", "/exp/tuned/hyp"])
    ['base', 'tuned']
    """
    components_by_path = {path: _split_path(path) for path in paths}
    if len(components_by_path) == 1:
        directory, _, stem = paths[0].rpartition("/")
        name = directory.rpartition("/")[2] if _GENERIC_STEM.fullmatch(stem) and "/" in directory else stem
        return [name or "system"] * len(paths)
    common_components = set.intersection(*map(set, components_by_path.values()))
    distinctive_components = {
        path: [component for component in components if component not in common_components] or components[-1:]
        for path, components in components_by_path.items()
    }
    names = {}
    for path, components in distinctive_components.items():
        other_paths = [other for other_path, other in distinctive_components.items() if other_path != path]
        names[path] = "/".join(_find_unique_prefix(components, other_paths))
    if len(set(names.values())) < len(names):
        names = {path: f"{name} ({number})" for number, (path, name) in enumerate(names.items(), 1)}
    return [names[path] for path in paths]


def _split_path(path: str) -> list[str]:
    """Split `path` at slashes, and its stem at dots that are not between digits."""
    directory, _, stem = path.rpartition("/")
    components = [*directory.split("/"), *re.split(r"(?<!\d)\.|\.(?!\d)", stem)]
    return list(filter(None, components)) or ["system"]


def _find_unique_prefix(components: list[str], other_paths: list[list[str]]) -> list[str]:
    for length in range(1, len(components)):
        if all(other[:length] != components[:length] for other in other_paths):
            return components[:length]
    return components


def derive_system_and_dataset_names(paths: Sequence[str], group_ids: Sequence[int]) -> tuple[list[str], list[str]]:
    """Return the system name and the test set name for each path. Paths with equal `group_ids` share a test set.

    Words that vary within a test set name the system; the other words that vary name the test set.
    """
    word_sets = [set(_WORD.findall(path)) for path in paths]
    system_words: set[str] = set()
    for group_id in set(group_ids):
        members = [words for words, member_group_id in zip(word_sets, group_ids) if member_group_id == group_id]
        system_words |= set.union(*members) - set.intersection(*members)
    dataset_words = set.union(*word_sets) - system_words - set.intersection(*word_sets)
    dataset_paths: dict[int, str] = {}
    for path, group_id in zip(paths, group_ids):
        dataset_paths.setdefault(group_id, _remove_words(path, system_words))
    if len(set(dataset_paths.values())) < len(dataset_paths):
        dataset_paths = {group_id: f"set {group_id + 1}" for group_id in dataset_paths}
    system_names = shorten_paths([_remove_words(path, dataset_words) for path in paths])
    dataset_names = shorten_paths([dataset_paths[group_id] for group_id in group_ids])
    return system_names, dataset_names


def _remove_words(path: str, words: set[str]) -> str:
    """Remove `words` from `path`, each with one adjacent separator."""
    masked_path = _WORD.sub(lambda match: "\0" if match[0] in words else match[0], path)
    return re.sub(r"/\0(?=/|$)|[-_. ]\0|\0[-_. ]?", "", masked_path) if words else path
