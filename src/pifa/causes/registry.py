"""The registry of causes, and the assignment of one cause to each error."""

from collections.abc import Callable, Mapping
from functools import cache

import polars as pl

from pifa.causes.cause_rule import CauseRule
from pifa.causes.error_batch import ErrorBatch
from pifa.causes.vocabulary import Vocabulary
from pifa.errors import PifaError
from pifa.formatting import format_choices
from pifa.registry import Registry

_FALLBACK_CAUSE = "other"
_BUILT_IN_CAUSES = ("invented", "dropped", "disfluency", "writing", "number", "name", "reference", _FALLBACK_CAUSE)
_REGISTRY = Registry[object]("pifa.causes", {name: f"pifa.causes.{name}:RULE" for name in _BUILT_IN_CAUSES})


@cache
def load_cause_rules() -> Mapping[str, CauseRule]:
    """Return every cause by name, in the order of the `causes` table: built-in ones, plug-ins, then `other`."""
    rules = {}
    for name in [*_BUILT_IN_CAUSES[:-1], *sorted(_REGISTRY.plugins), _FALLBACK_CAUSE]:
        rule = _REGISTRY.load_entry(name, "--cause")
        if not isinstance(rule, CauseRule) or rule.name != name:
            raise PifaError(f"The entry point {name!r} in {_REGISTRY.group} must be a CauseRule with name={name!r}.")
        rules[name] = rule
    return rules


def get_cause_rule(name: str) -> CauseRule:
    """Return the cause `name`. The error for an unknown `name` cites `--cause`."""
    rules = load_cause_rules()
    if name not in rules:
        raise PifaError(f"--cause: {name!r} is not a registered cause. {format_choices(name, rules)}")
    return rules[name]


def get_convention_causes() -> list[str]:
    return [name for name, rule in load_cause_rules().items() if rule.is_convention]


def find_undetectable_causes(vocabulary: Vocabulary, has_tagged_names: bool, system_count: int) -> dict[str, str]:
    """Return the causes that are undetectable in a corpus, each with its unmet requirement.

    Args:
        vocabulary: The vocabulary of the corpus.
        has_tagged_names: Whether any reference token is in a key term or a named entity.
        system_count: The number of systems in the corpus.
    """
    requirements = {
        name: requirement
        for name, rule in load_cause_rules().items()
        if (requirement := rule.describe_unmet_requirement(vocabulary))
    }
    if vocabulary.names is None and not has_tagged_names:
        requirements.setdefault("name", "capitals in the texts, or --terms")
    if system_count < 2:
        requirements["reference"] = "two systems"
    return requirements


def assign_causes(errors: ErrorBatch, get_row_languages: Callable[[], pl.Series]) -> pl.DataFrame:
    """Return the columns `row`, `op`, `ref_index`, `hyp_index`, `ref`, `hyp`, `span_index` and `cause` of `errors`.

    The causes do not depend on the division into batches. `row`, `ref_index`, `hyp_index` and `span_index` count
    from the start of the batch. `reference` is assigned later, by `attribute_reference_errors`.

    Args:
        errors: One batch of utterances.
        get_row_languages: Returns the base language code of each row of the batch. It is called only for a rule that
            holds in some of the corpus's languages.
    """
    rules = [rule for rule in load_cause_rules().values() if not rule.describe_unmet_requirement(errors.vocabulary)]
    get_row_languages = cache(get_row_languages)
    branches = []
    for rule in sorted(rules, key=lambda rule: (-rule.priority, rule.name)):
        try:
            mask = errors.evaluate_predicate(rule.predicate)
        except Exception as error:
            if rule.name in _BUILT_IN_CAUSES:
                raise
            raise PifaError(f"The cause {rule.name!r} in {_REGISTRY.group} failed: {error!r}") from error
        if rule.languages is not None and not set(errors.vocabulary.languages) <= set(rule.languages):
            mask = mask & get_row_languages().is_in(list(rule.languages)).gather(errors.table["row"])
        branches.append(pl.when(mask).then(pl.lit(rule.name)))
    return errors.table.select(
        "row", "op", "ref_index", "hyp_index", "ref", "hyp", "span_index", cause=pl.coalesce(branches)
    )
