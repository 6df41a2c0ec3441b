"""An array that differs from seed to seed, such as the weights that another study ended with."""

from typing import Any

import jax
import numpy as np

from jaxrl_tab.core import fields
from jaxrl_tab.core.component import Component
from jaxrl_tab.core.errors import ConfigError


def _unlabelled(value: Any) -> Any:
    if "seed" in getattr(value, "dims", ()):
        raise ConfigError("has its own seeds, so give it as initial_weights just as it is")
    return fields.as_array(value)


_TABLES = fields.Spec(doc="With a first axis of seeds.", convert=_unlabelled, accepts="an array")


class PerSeed(Component):
    """First weights for each seed of a study. Give it as an agent's `initial_weights`.

    A result's data at one setting can be given as it is, and becomes one of these.

    Examples:
        >>> import numpy as np
        >>> import jaxrl_tab as rl
        >>> tables = np.random.default_rng(0).normal(size=(10, 48, 4))
        >>> agent = rl.agents.QLearning(initial_weights=rl.PerSeed(tables))
        >>> rl.Study(rl.envs.CliffWalking(), agent, seeds=10, steps=100).runs
        10
    """

    weights: Any = fields.declare(_TABLES, fields.MISSING)
    seeds: Any = fields.declare(
        fields.Spec(accepts="whole numbers", optional=True, doc="By default they count from 0."),
        None,
    )

    def validate(self) -> None:
        if self.weights.ndim < 2:
            raise self.error("weights", f"need a first axis of seeds; got {self.weights.shape}")
        count = len(self.weights)
        seeds = np.arange(count) if self.seeds is None else fields.as_array(self.seeds)
        is_fit = (
            seeds.shape == (count,) and ((seeds >= 0) & (seeds < 2**32) & (seeds % 1 == 0)).all()
        )
        if not is_fit or len(np.unique(seeds)) < count:
            raise self.error("seeds", f"must be {count} different seeds, one for each table")
        object.__setattr__(self, "seeds", seeds.astype(np.uint32))

    def of(self, seeds: np.ndarray) -> np.ndarray:
        """Look up some seeds' weights.

        Args:
            seeds: Whole numbers, `[run]`.

        Returns:
            The weights, `[run, ...]`.
        """
        return self.weights[self._rows(seeds)]

    def _rows(self, seeds: np.ndarray) -> np.ndarray:
        order = np.argsort(self.seeds, kind="stable")
        rows = order[np.searchsorted(self.seeds, seeds, sorter=order) % len(order)]
        if len(lacking := seeds[self.seeds[rows] != seeds]):
            why = ". If they are a study's, it lacks that run, or the run diverged"
            raise ConfigError(f"initial_weights: has no weights for seed {lacking[0]}{why}")
        return rows


def _kept(runs: Any) -> PerSeed:
    """From a result's data or its `weights`, less any padding, and less the runs that failed."""
    if hasattr(runs, "data_vars"):
        if "weights" not in runs:
            raise ConfigError('that study kept no weights; give it keep=["weights"]')
        runs = runs.weights.where(~runs.diverged)
    if swept := [name for name in runs.dims if name not in ("seed", "feature", "action")]:
        raise ConfigError(f"has several settings; choose one, as by .sel({swept[0]}=...)")
    for name in {"feature", "action"}.intersection(runs.dims):
        runs = runs.dropna(name, how="all")
    weights = runs.transpose("seed", "feature", "action", missing_dims="ignore").values
    is_whole = np.isfinite(weights).all(tuple(range(1, weights.ndim)))
    if not weights[is_whole].size:
        raise ConfigError("all those runs diverged, or are not done")
    return PerSeed(weights[is_whole], runs.seed.values[is_whole])


def _as_first_weights(value: Any) -> Any:
    if "seed" in getattr(value, "dims", ()):
        return _kept(value)
    return value if is_per_seed(value) else fields.as_array(value)


FIRST_WEIGHTS = fields.Spec(
    doc="First weights, in place of `initial_value`.",
    convert=_as_first_weights,
    accepts="an array, or one for each seed",
)


def one_table(weights: Any) -> Any:
    """The first weights of one run. Inside a run, a `PerSeed` holds only that run's own."""
    return weights.weights[0] if is_per_seed(weights) else weights


def is_per_seed(node: Any) -> bool:
    return isinstance(node, PerSeed)


def per_seed_parts(tree: Any) -> list[PerSeed]:
    return list(filter(is_per_seed, jax.tree.leaves(tree, is_leaf=is_per_seed)))


def check_seeds(tree: Any, seeds: np.ndarray) -> None:
    """Refuse `seeds` unless each `PerSeed` in `tree` has them all."""
    for part in per_seed_parts(tree):
        part._rows(seeds)


def for_one_run[T](tree: T) -> T:
    """`tree` with room in each `PerSeed` for only one run's weights, which an engine fills in."""

    def narrowed(node: Any) -> Any:
        return node.unchecked(weights=node.weights[:1], seeds=None) if is_per_seed(node) else node

    return jax.tree.map(narrowed, tree, is_leaf=is_per_seed) if per_seed_parts(tree) else tree
