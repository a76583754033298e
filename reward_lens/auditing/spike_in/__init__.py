"""Calibrating the audit on copies of a real model."""
