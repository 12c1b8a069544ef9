"""Law 5: the reference's tokens, classes and terms are the same for every system, whatever its hypotheses."""

import json
import random
from dataclasses import replace

import polars as pl
import pytest

import pifa
from tests.helpers import write_file
from tests.laws.comparison import assert_tables_equal
from tests.laws.datasets import SYSTEMS, TERMS, generate_results
from tests.laws.registries import CAUSE_NAMES, METRIC_NAMES
from tests.laws.transcripts import generate_turns, inject_errors, punctuate_turns
from tests.laws.writers import write_lines, write_stm

WORD_FACTORS = ["word_frequency", "word_length", "word_class", "word_place"]
REASONS_FOR_DEPENDENT_LENGTH = {
    "case": "By definition, the length is the number of correctly recognised words.",
    "punctuation": "By definition, the length is the number of marks after the words that both texts have.",
}
# Each entity's class, written form and verbalisations.
ENTITIES = [
    ("YEAR", "2020", ["twenty twenty", "two thousand twenty"]),
    ("YEAR", "1984", ["nineteen eighty four"]),
    ("MONEY", "$5", ["five dollars", "five bucks"]),
    ("PERCENT", "7%", ["seven percent"]),
    ("ABBREVIATION", "Q3", ["q three", "third quarter"]),
    ("CONTRACTION", "we'll", ["we will"]),
]


def assert_same_for_all_systems(table, *columns):
    """Assert that each system has the same non-empty set of rows in `columns`."""
    first_rows, *other_rows = (rows.select(columns) for rows in table.partition_by("system"))
    assert first_rows.height
    assert other_rows
    for rows in other_rows:
        assert_tables_equal({"reference": rows}, {"reference": first_rows}, check_row_order=False)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"normalize": "english"},
        {"normalize": "none"},
        {"unit": "char"},
        {"count_spaces": True},
        {"merge_compounds": True},
        {"replace": {"whitepaper": "white paper"}},
    ],
    ids=str,
)
def test_reference_tokens_are_the_same_for_every_system(options):
    result = pifa.score(generate_results(seed=0, speaker_count=6), **options)
    assert_same_for_all_systems(result.utterances, "id", "length")
    assert_same_for_all_systems(result.words.drop_nulls("ref"), "id", "ref_position", "ref", "ref_spelling")


@pytest.mark.parametrize("terms_source", ["option", "column"])
def test_term_counts_are_the_same_for_every_system(terms_source):
    table = generate_results(seed=1, speaker_count=6)
    if terms_source == "option":
        result = pifa.score(table, terms=TERMS)
    else:
        result = pifa.score(table.with_columns(terms=pl.lit(TERMS)))
    assert_same_for_all_systems(result.terms, "said", "length")


def test_word_factor_levels_are_the_same_for_every_system():
    levels = pifa.analyze(generate_results(seed=2, speaker_count=6), factors=WORD_FACTORS).levels
    assert_same_for_all_systems(levels, "factor", "level", "length")


def test_word_factor_levels_do_not_depend_on_the_hypotheses():
    table = generate_results(seed=2, speaker_count=6).filter(system=SYSTEMS[0])
    table = table.with_columns(pl.col("ref", "hyp").str.to_lowercase())
    capitalized = table.with_columns(pl.col("hyp").str.replace_all("lisbon", "Lisbon"))
    actual, expected = (
        {"levels": pifa.analyze(rows, factors=WORD_FACTORS).levels.select("factor", "level", "length")}
        for rows in (capitalized, table)
    )
    assert_tables_equal(actual, expected, check_row_order=False)


@pytest.mark.parametrize("cause", CAUSE_NAMES)
def test_length_of_a_cause_is_the_same_for_every_system(cause):
    result = pifa.analyze(generate_results(seed=3, speaker_count=3), factors="device", cause=cause)
    assert_same_for_all_systems(result.levels, "level", "length")


@pytest.mark.parametrize("metric", [name for name in METRIC_NAMES if name not in REASONS_FOR_DEPENDENT_LENGTH])
def test_length_of_a_metric_is_the_same_for_every_system(metric):
    turns = punctuate_turns(generate_turns(seed=metric, overlap_depth=2))
    hypotheses = {
        "copy": turns,
        "edited": inject_errors(turns, seed=metric)[0],
        "one-speaker": [replace(turn, speaker="ann") for turn in turns[::2]],
    }
    paths = {name: write_stm(hypothesis_turns, name) for name, hypothesis_turns in hypotheses.items()}
    result = pifa.score(write_stm(turns, "ref"), hyp=paths, metric=metric, language="en")
    assert_same_for_all_systems(result.utterances, "id", "length")


@pytest.mark.parametrize("other_hypothesis", ["", "我们今天去市场", "wir haben 25 bücher gekauft", "THE Report 1,000."])
def test_adding_a_system_does_not_change_the_counts_of_another(other_hypothesis):
    rows = generate_results(seed=4, speaker_count=3).filter(system=SYSTEMS[0])
    other_rows = rows.with_columns(system=pl.lit("other"), hyp=pl.lit(other_hypothesis))
    actual, expected = (
        {"words": pifa.score(table).words.filter(system=SYSTEMS[0]).drop("cause")}
        for table in (pl.concat([other_rows, rows]), rows)
    )
    assert_tables_equal(actual, expected)


def write_tagged_call(seed):
    """Write an nlp reference with sidecars, and four systems' outputs. Return pifa's options and the entities."""
    rng = random.Random(seed)
    lines = ["token|speaker|ts|endTs|punctuation|case|tags|wer_tags"]
    entities = []
    words_by_system = {"written": [], "spoken": [], "alternative": [], "omitted": []}
    for turn in generate_turns(seed, recording_count=1, turn_count=12):
        entity_class, written_form, verbalizations = entity = rng.choice(ENTITIES)
        texts = turn.text.split()
        index = rng.randrange(1, len(texts))
        turn_lines = [f"{text}|{turn.speaker}||||LC|[]|[]" for text in texts]
        tags = f"['{len(entities)}:{entity_class}']|['{len(entities)}']"
        turn_lines.insert(index, f"{written_form}|{turn.speaker}||||LC|{tags}")
        lines += turn_lines
        entities.append(entity)
        for words, form in zip(words_by_system.values(), [written_form, verbalizations[0], verbalizations[-1], ""]):
            words += [*texts[:index], form, *texts[index:]]
    normalizations = {}
    classes = {}
    for index, (entity_class, _, verbalizations) in enumerate(entities):
        candidates = [{"probability": 1, "verbalization": form.split()} for form in verbalizations]
        normalizations[index] = {"class": entity_class, "candidates": candidates}
        classes[index] = {"entity_type": entity_class}
    options = {
        "data": write_lines("ref/call.nlp", lines).parent,
        "hyp": {
            name: write_file(f"{name}/call.txt", " ".join(words)).parent for name, words in words_by_system.items()
        },
        "meta": [
            write_file("norm/call.norm.json", json.dumps(normalizations)).parent,
            write_file("tags/call.wer_tag.json", json.dumps(classes)).parent,
        ],
        "language": "en",
    }
    return options, entities


@pytest.mark.parametrize("seed", range(2))
def test_entity_classes_are_the_same_for_every_system(seed):
    options, entities = write_tagged_call(seed)
    result = pifa.score(**options)
    assert_same_for_all_systems(result.classes, "class", "length")
    assert set(result.classes["class"]) == {entity_class for entity_class, _, _ in entities}
    assert result.systems.filter(pl.col("system") != "omitted")["errors"].sum() == 0
    assert result.classes.filter(pl.col("system") != "omitted")["errors"].sum() == 0
    assert result.classes.filter(system="omitted")["errors"].min() > 0


def test_terms_with_verbalizations_are_the_same_for_every_system():
    options, entities = write_tagged_call(seed=0)
    terms = pifa.score(**options, terms=[written_form for _, written_form, _ in ENTITIES]).terms
    assert_same_for_all_systems(terms, "said", "length")
    assert terms["said"][0] == len(entities)


def test_terms_in_sclite_alternatives_are_the_same_for_every_system():
    reference_path = write_lines("ref.trn", ["we fly to { lisbon / lisboa } (uh) today (ann-1)"])
    hypothesis_paths = [
        write_lines(f"{city}.trn", [f"we fly to {city} today (ann-1)"]) for city in ("lisbon", "lisboa")
    ]
    assert_same_for_all_systems(
        pifa.score(reference_path, hyp=hypothesis_paths, terms=["lisbon"]).terms, "said", "length"
    )


def test_verbalization_is_not_counted_twice():
    """`$5` has the verbalisation "five", so that "dollars" follows "million" in the hypothesis."""
    tokens = ["made|0||||LC|[]|[]", "$5|0||||LC|['0:MONEY']|['0']", "million|0||||LC|[]|[]"]
    reference_path = write_lines("ref/call.nlp", ["token|speaker|ts|endTs|punctuation|case|tags|wer_tags", *tokens])
    candidates = [{"verbalization": ["five"]}, {"verbalization": ["five", "dollars"]}]
    sidecar_path = write_file("norm/call.norm.json", json.dumps({"0": {"class": "MONEY", "candidates": candidates}}))
    hypothesis_path = write_file("hyp/call.txt", "made five million dollars")
    result = pifa.score(reference_path.parent, hyp=hypothesis_path.parent, meta=sidecar_path.parent, language="en")
    assert result.systems["errors"].item() == 0
