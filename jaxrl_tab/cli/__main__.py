"""`python -m jaxrl_tab.cli`."""

from jaxrl_tab.cli import main

main()
