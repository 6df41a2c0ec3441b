import sys

import pytest

import jaxrl_tab as rl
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
