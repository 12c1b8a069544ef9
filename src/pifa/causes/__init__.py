"""The causes of errors, one `CauseRule` to a module. `CauseRule` and `ErrorBatch` are the plug-in interface."""

from pifa.causes.cause_rule import CauseRule
from pifa.causes.error_batch import ErrorBatch

__all__ = ["CauseRule", "ErrorBatch"]
