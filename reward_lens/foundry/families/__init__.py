"""Kinds of planted rule."""
