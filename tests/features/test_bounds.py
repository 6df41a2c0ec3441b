import numpy as np
import pytest

import jaxrl_tab as rl
from jaxrl_tab.core.spaces import Box


class Track(rl.Environment):
    top_speed: float = rl.fields.static(1.0)

    @property
    def observation_space(self):
        return Box((0.0, -self.top_speed), (1.0, self.top_speed))


@pytest.mark.parametrize("huge", [np.finfo(np.float32).max, 3.4e38, 1e30, 1e10, 2**31 - 1])
@pytest.mark.parametrize("kind", [rl.features.HashedTileCoding, rl.features.Fourier])
def test_a_stand_in_for_infinity_is_no_bound(kind, huge):
    with pytest.raises(rl.ConfigError, match=r"low: is required.* in dimensions \[1\]"):
        kind().size(Track(huge))
    with pytest.raises(rl.ConfigError, match=r"high: .* is as good as infinite.* \[1\]"):
        kind(high=(1, huge)).size(Track())
    assert kind(low=0, high=(1, 1e9)).size(Track(huge))
