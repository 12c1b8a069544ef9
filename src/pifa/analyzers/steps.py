"""The steps that an experiment would run."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from pifa.analyzers.base import AnalysisData, Analyzer, Output
from pifa.analyzers.rate_format import format_number
from pifa.analyzers.table_reader import TableReader
from pifa.formatting import format_count
from pifa.render.elements import Column, Finding, Table
from pifa.schemas import StepRow


@dataclass(frozen=True)
class StepAnalyzer(Analyzer):
    steps: pl.DataFrame

    TABLES = {"steps": StepRow}

    def compute(self, data: AnalysisData, dependencies: TableReader) -> Output:
        return Output({"steps": self.steps})

    def build_findings(self, reader: TableReader) -> Sequence[Finding]:
        mixes, trainings, decodings = (
            reader.get_rows(StepRow, step=step, done=False) for step in ("mix", "train", "decode")
        )
        done_count = len(reader.get_rows(StepRow, done=True))
        step_counts = {"mix": len(mixes), "train": len(trainings), "decode": len(decodings), "done": done_count}
        step_sentence = (
            f"The plan is sound. To do: mix {format_count(len(mixes), 'data set')}, "
            f"train {format_count(len(trainings), 'model')} and decode {format_count(len(decodings), 'cell')}. "
            f"Done: {format_count(done_count, 'step')}."
        )
        byte_count = sum(row.bytes or 0 for row in mixes)
        disk_sentence = f"The audio needs {byte_count / 1e6:,.1f} MB more of disk, besides the models."
        return [
            Finding("pending-steps", step_sentence, figures=step_counts),
            Finding("disk-space", disk_sentence, figures={"bytes": byte_count}),
        ]

    def build_tables(self, reader: TableReader) -> Sequence[Table]:
        rows = reader.get_rows(StepRow, step="mix")
        table = Table(
            "Data sets",
            [Column("condition", [f"train {row.train}" if row.train else f"test {row.test}" for row in rows])],
            [
                Column("utterances", [format_number(row.utterances) for row in rows]),
                Column("minutes", [f"{(row.seconds or 0) / 60:,.1f}" for row in rows]),
                Column("MB", [f"{(row.bytes or 0) / 1e6:,.1f}" for row in rows]),
                Column("mixed", ["yes" if row.done else "no" for row in rows]),
            ],
        )
        return [table]

    def list_public_names(self) -> Sequence[str]:
        """Return the conditions, which the user named in the plan."""
        return [*self.steps["train"].drop_nulls(), *self.steps["test"].drop_nulls()]
