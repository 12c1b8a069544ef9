"""Marks for the cases that violate a law."""

import pytest

import pifa


def expect_violation(reason):
    """Return a strict `xfail` mark for a wrong result, a rejected valid input or an accepted invalid input."""
    return pytest.mark.xfail(reason=reason, strict=True, raises=(AssertionError, pifa.PifaError, pytest.fail.Exception))


def mark_violations(case_names, reasons_by_name):
    """Return `case_names` as test parameters, with an expected failure for each key of `reasons_by_name`."""
    assert set(reasons_by_name) <= set(case_names)
    return [
        pytest.param(name, marks=expect_violation(reasons_by_name[name])) if name in reasons_by_name else name
        for name in case_names
    ]
