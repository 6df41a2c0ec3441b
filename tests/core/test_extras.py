import sys

import pytest

import jaxrl_tab as rl
from jaxrl_tab.core.extras import import_extra
from tests.study.support import cliff


@pytest.mark.parametrize(
    ("module", "extra", "use"),
    [
        ("gymnasium", "gymnasium", lambda: rl.envs.from_gymnasium("Taxi-v4")),
        ("gymnasium", "gymnasium", lambda: rl.envs.to_gymnasium(rl.envs.MountainCar())),
        ("gymnax", "gymnax", lambda: rl.envs.from_gymnax("CartPole-v1")),
        ("distributed", "dask", lambda: cliff().run(executor=object())),
    ],
)
def test_a_missing_extra_gives_the_install_command(monkeypatch, module, extra, use):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(rl.ConfigError, match=rf'run: pip install "jaxrl-tab\[{extra}\]"'):
        use()


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("import sixty", "No module named 'sixty'"),
        ("import outdated.part", "No module named 'outdated.part'"),
        ("from jax import removed", "cannot import name 'removed'"),
        ("import jax; jax.removed", "has no attribute 'removed'"),
    ],
)
def test_an_extra_that_fails_to_import_gives_the_cause(monkeypatch, tmp_path, source, cause):
    (tmp_path / "outdated.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(rl.ConfigError, match=f"outdated is installed, but .*{cause}"):
        import_extra("outdated")
