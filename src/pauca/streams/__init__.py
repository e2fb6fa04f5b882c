"""Rows that do not fit in memory: where they come from, who works on them, and where results go."""
