"""Reading each input into a Source, and the sources into a ReadPlan."""
