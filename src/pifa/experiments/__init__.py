"""Train x test experiments: the plan, its data sets, the run directory and the runner."""
