"""The release that this is."""

VERSION = "0.4.0"
