import pytest


def pytest_collection_modifyitems(items):
    """A case's digests are checked one after another, so that one process traces it for all."""
    places = [
        place
        for place, item in enumerate(items)
        if item.path.name == "test_digests.py" and hasattr(item, "callspec")
    ]
    by_case = sorted((items[n] for n in places), key=lambda item: item.callspec.params["case"])
    for place, item in zip(places, by_case, strict=True):
        items[place] = item


@pytest.fixture
def gpu():
    """`None` if there is a real GPU, and otherwise a stand-in for the driver."""
    from tests.compiler import stand_in

    if stand_in.has_real_driver():
        yield None
        return
    with stand_in.installed() as cuda:
        yield cuda
