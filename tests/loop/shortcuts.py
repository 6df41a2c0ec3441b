"""Fixtures that spare tests the work which has no bearing on what they check."""

import pytest
from llvmlite import binding

from jaxrl_tab.core import tracing
from jaxrl_tab.loop import own_code


@pytest.fixture(autouse=True)
def untuned_fused_code(request, monkeypatch):
    """For `quick_compile(fused=True)`. Only the choice of machine instructions is hasty."""
    create = binding.Target.create_target_machine

    def untuned(*args, **options):
        return create(*args, **options | {"opt": 0})

    marker = request.node.get_closest_marker("quick_compile")
    if marker and marker.kwargs.get("fused"):
        monkeypatch.setattr(binding.Target, "create_target_machine", untuned)


@pytest.fixture
def unedited_code(monkeypatch):
    """Lets JAX keep its traces, for tests whose components read nothing that changes."""
    for module in (tracing, own_code):
        monkeypatch.setattr(module, "new_edition", lambda: None)
