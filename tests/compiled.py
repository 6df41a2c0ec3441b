"""Watching the compiler write a study's code."""

import contextlib

from jaxrl_tab.compiler import lowering
from jaxrl_tab.compiler.assembly import Code

_STEP_DEPTH = 2  # the loop over steps lies inside the loop over pauses


@contextlib.contextmanager
def loops_in_a_step(monkeypatch):
    """A list that gets the length of each pass over an array that is written inside a step."""
    lengths, depths = [], [0]
    write_loop, counting = lowering._WHOLE["while"], Code.counting

    def watched_loop(self, op, *arguments):
        depths.append(op.output.depth + 1 if op.output.depth == depths[-1] else depths[-1])
        deepest.append(depths[-1])
        write_loop(self, op, *arguments)
        depths.pop()

    def watched_counting(self, count):
        if depths[-1] >= _STEP_DEPTH:
            lengths.append(count)
        return counting(self, count)

    deepest = []
    with monkeypatch.context() as patch:
        patch.setitem(lowering._WHOLE, "while", watched_loop)
        patch.setattr(Code, "counting", watched_counting)
        yield lengths
    assert max(deepest) >= _STEP_DEPTH
