"""Cause classification of errors injected into real output. Run: python -m benchmarks.causes"""

import random
from pathlib import Path
from zlib import crc32

import polars as pl

import pifa
from benchmarks import shared

PROPER_NAMES = ["Okonkwo", "Vasquez", "Lindqvist", "Tanaka", "Haverford"]
# For each cause, the text to insert into the reference and into the hypothesis.
ENGLISH_INJECTIONS = {
    "invented": ("", "thank you for watching please subscribe"),
    "dropped": ("nobody walked across that narrow bridge", ""),
    "disfluency": ("um", ""),
    "writing": ("colourful notebook", "colorful note book"),
    "number": ("seventeen", "seventy"),
}
MANDARIN_INJECTIONS = {
    "invented": ("", "感谢收看请订阅"),
    "dropped": ("没有人走过那座桥", ""),
    "disfluency": ("嗯", ""),
    "number": ("七", "九"),
}


def load_corpora():
    hyp_paths = {system: shared.get_librispeech_path("other", system) for system in ("b1", "s5")}
    librispeech = pifa.score(shared.get_librispeech_path("other"), hyp=hyp_paths)
    earnings = pifa.score(
        shared.EARNINGS_DIRECTORY / "ref",
        hyp=[shared.EARNINGS_DIRECTORY / "hyp" / system for system in ("amazon", "google")],
    )
    refs, hyps = (
        (shared.DATA_DIRECTORY / "aishell-fastcorrect" / name).read_text("utf-8")
        for name in ("valid.zh_CN_tgt", "valid.zh_CN")
    )
    mandarin = pifa.score({"ref": refs.splitlines(), "hyp": [line.split("||||")[0] for line in hyps.splitlines()]})
    for name, result in {"LibriSpeech": librispeech, "AISHELL": mandarin, "Earnings-21": earnings}.items():
        yield name, result.utterances.select("id", "system", "ref", "hyp", "errors")


def inject_errors(rows, injections, separator, rng):
    """Insert one of `injections` into the middle of half of the error-free utterances. Real errors stay in place.

    Return the new rows, and the injected cause by utterance id.
    """
    new_rows = []
    expected_causes = {}
    for utterance_id, ref, hyp, errors in rows.select("id", "ref", "hyp", "errors").rows():
        tokens = ref.split() if separator else list(ref.replace(" ", ""))
        if not errors and len(tokens) > 5 and rng.random() < 0.5:
            cause = rng.choice(list(injections))
            expected_causes[utterance_id] = cause
            index = rng.randrange(2, len(tokens) - 2)
            texts = (rng.choice(PROPER_NAMES), "wrongly") if cause == "name" else injections[cause]
            ref, hyp = (separator.join([*tokens[:index], text, *tokens[index:]]) for text in texts)
        new_rows.append((utterance_id, ref, hyp))
    return pl.DataFrame(new_rows, ["id", "ref", "hyp"], orient="row"), expected_causes


def check_causes(name, table):
    is_mandarin = name == "AISHELL"
    injections = MANDARIN_INJECTIONS if is_mandarin else ENGLISH_INJECTIONS | {"name": None}
    separator = "" if is_mandarin else " "
    first_system_rows = table.filter(system=table["system"][0])
    rows, expected_causes = inject_errors(first_system_rows, injections, separator, random.Random(0))
    errors = pifa.score(rows).words.filter(pl.col("op") != "=", pl.col("id").is_in(list(expected_causes)))
    errors = errors.with_columns(expected_cause=pl.col("id").replace_strict(expected_causes))
    for cause in injections:
        correct_count = errors.filter(cause=cause, expected_cause=cause).height
        expected_count = errors.filter(expected_cause=cause).height
        precision = correct_count / max(errors.filter(cause=cause).height, 1)
        recall = correct_count / expected_count
        print(f"{name:12} {cause:11} precision {precision:6.1%}  recall {recall:6.1%}  of {expected_count}")


def check_suspects(name, table):
    rng = random.Random(0)
    refs = dict(table.select("id", "ref").rows())
    ids = list(refs)
    eligible_indices = [index for index, utterance_id in enumerate(ids[:-1]) if len(refs[utterance_id].split()) >= 10]
    corrupted_refs = {}
    for index in rng.sample(eligible_indices, 40):
        words = refs[ids[index]].split()
        span_length = len(words) // 3
        corruptions = [
            refs[rng.choice(ids)],
            refs[ids[index + 1]],
            " ".join(words[: -span_length - 1]),
            " ".join(words[:span_length] + words[2 * span_length + 1 :]),
        ]
        corrupted_refs[ids[index]] = rng.choice(corruptions)
    corrupted_table = table.drop("errors").with_columns(ref=pl.col("id").replace_strict(refs | corrupted_refs))
    suspect_count = 2 * len(corrupted_refs)
    detected_ids = set(pifa.score(corrupted_table).suspects["id"].head(suspect_count)) & set(corrupted_refs)
    recall = f"{len(detected_ids)} of {len(corrupted_refs)}"
    print(f"{name:12} {recall} planted references are among the first {suspect_count} suspects")


def check_word_labels(run_count=200):
    """Print the false positive rate of a factor that assigns a random label to each distinct word."""
    from dataclasses import replace

    from pifa.analysis.clustered import analyze_clustered
    from pifa.analysis.rates import build_system_rows
    from pifa.study.factor_terms import FactorTerm
    from pifa.study.factors import LevelOptions, build_factors

    result = pifa.analyze(
        shared.get_librispeech_path("other"),
        hyp=shared.get_librispeech_path("other", "b1"),
        speaker_from="^([^-]+)-",
        factors="word_length",
    )
    words = result.data.scored.table["ref"]
    false_positive_count = 0
    for seed in range(run_count):
        labels = (words.hash(seed) % 3).cast(pl.String).to_frame("label")
        factors = build_factors(labels, [FactorTerm.from_column("label")], LevelOptions())
        study = replace(result.data.study, factors=factors)
        false_positive_count += bool(analyze_clustered(study, build_system_rows(study)).factors[0].significant)
    print(f"A random label on words is significant in {false_positive_count / run_count:.1%} of {run_count} runs")


def format_context(words, error):
    """Return the alignment within nine columns of `error`, which is marked with `>>`."""
    context = words.filter((pl.col("column") - error["column"]).abs() <= 9, system=error["system"], id=error["id"])
    formatted_columns = []
    for column, op, ref, hyp in context.select("column", "op", "ref_spelling", "hyp_spelling").rows():
        marker = ">>" if column == error["column"] else ""
        text = ref if op == "=" else f"[{ref or '∅'}|{hyp or '∅'}]"
        formatted_columns.append(marker + text)
    return " ".join(formatted_columns)


def sample_errors():
    """Return 100 errors from each of EdAcc and Earnings-21, with their context.

    The first 100 of each were the development set for the rules, so these are the next 100.
    """
    systems = [path for name, path in shared.EDACC_SYSTEM_PATHS.items() if name != "whisper-small"]
    earnings = pifa.score(
        shared.EARNINGS_DIRECTORY / "ref",
        hyp=sorted((shared.EARNINGS_DIRECTORY / "hyp").iterdir()),
        meta=shared.EARNINGS_DIRECTORY / "tags",
    )
    samples = []
    for result in (pifa.score(systems), earnings):
        words = result.words.with_columns(column=pl.int_range(pl.len()).over("system", "id"))
        order = pl.concat_str("system", "id", "column").map_elements(lambda key: crc32(key.encode()), pl.Int64)
        for error in words.filter(pl.col("op") != "=").sort(order).slice(100, 100).to_dicts():
            sample = {name: error[name] for name in ("system", "id", "column", "cause")}
            samples.append(sample | {"context": format_context(words, error)})
    return pl.DataFrame(samples)


def check_labels():
    """Compare the causes with labels from a language model, which had each error's context but not its cause."""
    labels = pl.read_csv(Path(__file__).with_name("cause_labels.csv"), schema_overrides={"id": pl.String})
    errors = sample_errors().join(labels, on=["system", "id", "column"])
    agreement = (errors["cause"] == errors["label"]).mean()
    print(f"The rules agree with {agreement:.1%} of {errors.height} model-labelled errors")
    print(errors.filter(pl.col("cause") != pl.col("label")).group_by("label", "cause").len().sort("len").rows())


if __name__ == "__main__":
    for name, table in load_corpora():
        check_causes(name, table)
        if table["system"].n_unique() > 1:
            check_suspects(name, table)
    check_word_labels()
    check_labels()
