"""Choosing what to confirm: each flaw's best edit, and phrases that nobody listed. It proves nothing."""
