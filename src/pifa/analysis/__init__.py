"""Statistical analyses that take a `Study` and return result rows."""
