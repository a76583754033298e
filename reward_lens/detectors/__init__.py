"""The methods under test."""
