"""The gate: which scorecard, if any, covers a measurement."""
