"""`python -m jaxrl_tab.cli`."""

from jaxrl_tab.cli import app

app(prog_name="jaxrl-tab")
