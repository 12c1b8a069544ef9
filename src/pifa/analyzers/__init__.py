"""Analyzers: each computes some of a result's tables, and presents them as findings, display tables and figures.

This module exports what an analyzer in another package needs.
"""

from pifa.analyzers.base import AnalysisData, Analyzer, Output
from pifa.analyzers.table_reader import TableReader
from pifa.render.elements import Column, Evidence, Figure, Finding, Importance, Table
from pifa.schemas import LevelOf, Row, Sharing

__all__ = [
    "AnalysisData",
    "Analyzer",
    "Column",
    "Evidence",
    "Figure",
    "Finding",
    "Importance",
    "LevelOf",
    "Output",
    "Row",
    "Sharing",
    "Table",
    "TableReader",
]
