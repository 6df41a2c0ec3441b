import pytest


@pytest.fixture
def gpu():
    """`None` if there is a real GPU, and otherwise a stand-in for the driver."""
    from tests.compiler import stand_in

    if stand_in.has_real_driver():
        yield None
        return
    with stand_in.installed() as cuda:
        yield cuda
