"""Which of a file's rows are new, whatever its name and format. `reconcile` puts the parts together."""
