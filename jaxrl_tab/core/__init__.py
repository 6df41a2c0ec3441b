"""Protocols, shared types and checks. Imports nothing else of the package."""
