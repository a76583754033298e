"""Run, grade and gate."""
