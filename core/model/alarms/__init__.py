"""Whether to tell someone: a small forecast for the row count, each value and each pair of values."""
