"""Two tutorials on Q-learning: McCullock's six rooms, and DeWolf's cat and mouse."""

import numpy as np

import jaxrl_tab as rl
from jaxrl_tab.reproductions.checks import PUBLISHED, Check, Reproduced, exact, same
from jaxrl_tab.reproductions.drawing import band, finish, panels
from jaxrl_tab.reproductions.metrics import weight

ERROR_AND_ONE_VALUE = {"value_error": "value_error", "room_1_to_goal": weight(1, 5)}
# By room and next room, with 0 for no door.
LIMIT = np.array(
    [
        [0, 0, 0, 0, 400, 0],
        [0, 0, 0, 320, 0, 500],
        [0, 0, 0, 320, 0, 0],
        [0, 400, 256, 0, 400, 0],
        [320, 0, 0, 320, 0, 500],
        [0, 400, 0, 0, 400, 500],
    ]
)


def six_rooms(result: rl.Result) -> Reproduced:
    """The six rooms: Q-learning from random moves."""
    to_goal, tables = result.data.room_1_to_goal, result.data.weights
    table = tables.mean("seed", skipna=False).values

    figure, (left, right) = panels(1, 2)
    band(left, to_goal, "Q(1, 5)")
    band(left, result.data.value_error, "RMS error of the rooms' values")
    finish(left, xlabel="step", ylabel="value")
    right.imshow(np.ma.masked_equal(table, 0), "Blues", vmin=0, vmax=1000)
    for room, entered in np.argwhere(table):
        right.text(entered, room, f"{table[room, entered]:.0f}", ha="center", va="center")
    right.set(title="the mean final table", xlabel="room entered", ylabel="room")

    return figure, [
        exact("least first update of Q(1, 5)", to_goal.where(to_goal > 0).min(), "100", PUBLISHED),
        same("mean final table, rounded", table.round(), LIMIT),
    ]


def cat_and_mouse(result: rl.Result) -> Reproduced:
    """Cat and mouse: the mouse learns to survive, and hardly to eat."""
    figure, axes = panels(1, 2)
    checks = []
    # In the original the two mice are eaten about 298 and 803 times, and fed 51 and 34 times.
    for ax, event, ratio in zip(axes, ("eaten", "fed"), (0.37, 1.5), strict=True):
        counts = 10_000 * rl.stats.curves(result, event)
        band(ax, counts.sel(epsilon=0.1), "Q-learning, ε = 0.1")
        band(ax, counts.sel(epsilon=1), "random moves")
        finish(ax, xlabel="step", ylabel=f"times {event} in 10,000 steps", ylim=(0, None))
        ax.locator_params("x", nbins=4)

        late = counts.sel(step=slice(140_001, None)).mean(["step", "seed"], skipna=False)
        ours = float(late.sel(epsilon=0.1) / late.sel(epsilon=1))
        # The map is not the original's, so only the rough size of a ratio carries over.
        what, source = f"{event}, late, against a random mouse", "the author's program and map"
        checks += [Check(what, ours, ratio, ratio / 2, ratio * 2, source)]
    return figure, checks
