import gc

import jax
import pytest


def pytest_collection_finish():
    """JAX's caches hold millions of objects, which the collector would walk again and again."""
    gc.freeze()
    gc.set_threshold(100_000, 50, 100)


@pytest.fixture(autouse=True)
def _compile_quickly(request):
    """For short runs. XLA fuses and copies as usual, and only the machine code is left untuned."""
    quick = request.node.get_closest_marker("quick_compile", pytest.mark.quick_compile(False).mark)
    jax.config.update("jax_disable_most_optimizations", quick.args != (False,))
    yield
    jax.config.update("jax_disable_most_optimizations", False)
