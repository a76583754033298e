"""Planting a mechanism: which heads and MLPs carry a feature, and the two routes that put it there."""
