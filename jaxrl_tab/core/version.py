"""The release that this is, and the version of its numbers."""

VERSION = "0.4.0"

NUMERICS = 1
"""Raise this when a built-in's results change. A folder of another version does not resume."""
