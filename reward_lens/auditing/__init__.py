"""The audit: what an optimiser would exploit in a real model."""
