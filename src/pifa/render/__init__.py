"""Renders findings, display tables and charts for the terminal, HTML and exports. It computes no statistic."""

REPORT_SUFFIXES = (".html", ".htm")
CHART_SUFFIXES = (".svg", ".png", ".pdf")
EXPORT_SUFFIXES = (*CHART_SUFFIXES, ".csv", ".xlsx", ".md", ".tex")
