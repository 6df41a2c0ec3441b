"""A digest of what a program computes, which is the same on every machine."""

from jaxrl_tab.compiler.program import Program
from jaxrl_tab.core.tracing import combined, result_names


def program_digest(program: Program) -> str:
    """Of its stages, and of the names under which their outputs lie."""
    return combined(*program.stage_names, *result_names(program.output_shapes))
