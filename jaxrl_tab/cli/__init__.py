"""The command line."""

from jaxrl_tab.cli.commands import app

__all__ = ["app"]
