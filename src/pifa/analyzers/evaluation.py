"""Lazy evaluation of a command's analyzers."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import polars as pl

from pifa.analysis.factor_info import describe_factors
from pifa.analyzers.base import AnalysisData, Analyzer, Schemas
from pifa.analyzers.rate_format import RateFormat
from pifa.analyzers.table_reader import TableReader
from pifa.errors import PifaError
from pifa.notes import Note
from pifa.registry import Registry
from pifa.schemas import build_frame
from pifa.scoring.metric_info import MetricInfo

ANALYZERS = Registry[type[Analyzer]]("pifa.analyzers", {})
_RESERVED_NAMES = ("notes", "label_key", "findings", "warnings", "signature")  # the other keys of --json


class _Computed(NamedTuple):
    frames: dict[str, pl.DataFrame]
    notes: Sequence[Note]


class Evaluation:
    """Computes each analyzer once, when one of its tables or its notes are first read.

    Args:
        analyzers: The analyzers, in the order of presentation. Any missing dependency is appended.
        data: Their input.
    """

    def __init__(self, analyzers: Sequence[Analyzer], data: AnalysisData) -> None:
        self.data = data
        self.analyzers = _add_dependencies(analyzers)
        self.schemas = _collect_schemas(self.analyzers)
        self.table_names = [name for analyzer in self.analyzers for name in analyzer.TABLES]
        self._index_by_table: dict[str, int] = {}
        self._computed: dict[int, _Computed] = {}
        for index, analyzer in enumerate(self.analyzers):
            for name in (*analyzer.TABLES, *analyzer.INTERNAL_TABLES):
                if name in self._index_by_table or name in _RESERVED_NAMES:
                    raise PifaError(f"The analyzer {type(analyzer).__name__} cannot add a second table {name!r}.")
                self._index_by_table[name] = index

    def add_analyzers(self, analyzers: Sequence[Analyzer]) -> Evaluation:
        """Return an evaluation that also has `analyzers`, and shares the computed tables of this one."""
        extended = Evaluation([*self.analyzers, *analyzers], self.data)
        extended._computed = self._computed
        return extended

    def compute_eager_analyzers(self) -> None:
        for index, analyzer in enumerate(self.analyzers):
            if analyzer.IS_EAGER:
                self._compute(index)

    def get_analyzer(self, table_name: str) -> Analyzer:
        return self.analyzers[self._index_by_table[table_name]]

    def get_frame(self, name: str) -> pl.DataFrame | None:
        return self._compute(self._index_by_table[name]).frames.get(name) if name in self._index_by_table else None

    def collect_notes(self) -> list[Note]:
        return [note for index in range(len(self.analyzers)) for note in self._compute(index).notes]

    def create_reader(self, schemas: Schemas | None = None) -> TableReader:
        """Return a reader of the tables in `schemas`, or of all tables by default."""
        scored, study = self.data.scored, self.data.study
        metric = scored.metric if scored else MetricInfo()
        rate_format = RateFormat(metric)
        if study:
            is_percent = study.has_counts and not study.has_duration_lengths
            rate_format = RateFormat(metric, study.has_counts, is_percent, study.row_unit)
        factors = describe_factors(study.factors) if study else {}
        schemas = self.schemas if schemas is None else schemas
        return TableReader(schemas, self.get_frame, factors, rate_format, self.data.spec.method)

    def _compute(self, index: int) -> _Computed:
        if index not in self._computed:
            analyzer = self.analyzers[index]
            dependencies = [other for other in self.analyzers if isinstance(other, tuple(analyzer.DEPENDENCIES))]
            output = analyzer.compute(self.data, self.create_reader(_collect_schemas(dependencies)))
            schemas = _collect_schemas([analyzer])
            frames = {}
            for name, table in output.tables.items():
                if name not in schemas:
                    raise PifaError(
                        f"The analyzer {type(analyzer).__name__} does not declare its table {name!r} in TABLES."
                    )
                if isinstance(table, pl.DataFrame):
                    frames[name] = table
                elif table is not None and (schema := schemas[name]):
                    frames[name] = build_frame(schema, table)
            self._computed[index] = _Computed(frames, output.notes)
        return self._computed[index]


def load_plugin_analyzers(command: str) -> list[Analyzer]:
    """Return an instance of each analyzer in the entry point group `pifa.analyzers` that applies to `command`."""
    analyzers = []
    for name in sorted(ANALYZERS):
        analyzer_type = ANALYZERS.load_entry(name, "analyzer")
        if not isinstance(analyzer_type, type) or not issubclass(analyzer_type, Analyzer):
            raise PifaError(f"The entry point {name!r} in {ANALYZERS.group} is not a subclass of Analyzer.")
        if command in analyzer_type.COMMANDS:
            analyzers.append(analyzer_type())
    return analyzers


def _add_dependencies(analyzers: Sequence[Analyzer]) -> list[Analyzer]:
    all_analyzers = list(analyzers)
    for analyzer in all_analyzers:  # The loop also visits the analyzers that it appends.
        for dependency in analyzer.DEPENDENCIES:
            if not any(isinstance(other, dependency) for other in all_analyzers):
                all_analyzers.append(dependency())
    return all_analyzers


def _collect_schemas(analyzers: Iterable[Analyzer]) -> Schemas:
    return {
        name: schema
        for analyzer in analyzers
        for name, schema in (*analyzer.TABLES.items(), *analyzer.INTERNAL_TABLES.items())
    }
