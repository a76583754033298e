"""Putting each detector's question to each organism, here or in other processes."""
