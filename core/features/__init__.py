"""Columns, bins, times and windows, and rows as integer codes."""
