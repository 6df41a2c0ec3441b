"""Random programs of exact arithmetic, which strain the choice of where arrays are stored."""

import math
import random
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxrl_tab.core.batching import in_any_run, when, while_any_run

TABLES = [(6, 6), (9, 4), (7, 3), (17, 2), (5, 5), (2, 33), (3, 32), (3, 4, 5), (17,), (20, 1)]
TABLES += [(4, 37), (3, 70), (67,)]  # whose rows move in pieces, and whose sums are dealt out
SMALL_SHAPES = [(), (3,), (4, 4), (2, 3)]
TYPES = ["int32", "int32", "int32", "float32", "uint8", "bool"]


class RandomProgram:
    """A function of some arrays of each run's own, and some shared ones."""

    def __init__(self, seed, length=6, depth=3):
        chance = random.Random(seed)
        self.seed, self.length, self.depth = seed, length, depth
        self.dtype = np.dtype(chance.choice(TYPES))
        table, other = chance.choices(TABLES, k=2)
        self.own_shapes = [table, table, other, chance.choice(SMALL_SHAPES)]
        self.shared_shapes = [table, ()]

    def inputs(self, runs):
        rng, limit = np.random.default_rng(self.seed), 2 if self.dtype == bool else 100
        own = [rng.integers(limit, size=(runs, *shape)) for shape in self.own_shapes]
        shared = [rng.integers(limit, size=shape) for shape in self.shared_shapes]
        return [x.astype(self.dtype) for x in own], [x.astype(self.dtype) for x in shared]

    def __call__(self, *arrays):
        scope = self.scope(arrays)
        scope.extend(self.length)
        return scope.arrays[-4:] + [scope.pick() for _ in range(2)]

    def scope(self, arrays, salt=0):
        return _Scope(f"{self.seed} {salt}", arrays, self.dtype, self.depth)


class _Scope:
    """The arrays that a block can see. A block has its own seed, as JAX may trace it again."""

    def __init__(self, seed, arrays, dtype, depth):
        self.chance, self.arrays = random.Random(seed), [*map(jnp.asarray, arrays)]
        self.dtype, self.depth = dtype, depth

    def extend(self, length):
        plain = [self.mixed, self.updated, self.updated, self.viewed, self.gathered, self.reduced]
        nested = [self.loop, self.scan, self.switch, self.switch, self.when, self.loop_in_any_run]
        nested.append(self.mapped)
        for _ in range(length):
            if self.depth > 0 and self.chance.random() < 0.15 * self.depth:
                self.arrays += self.chance.choice(nested)()
            else:
                self.arrays.append(self.chance.choice(plain)(self.pick()))

    def next_values(self, carries):
        """Arrays like the `carries`: the same, updated, swapped or quite new."""
        self.arrays += carries
        self.extend(self.chance.randrange(3))
        ways = [lambda x: x, self.updated, self.updated, self.mixed, *[self.like] * 2]
        results = []
        for carry in carries:
            results.append(self.chance.choice(ways)(carry))
            self.arrays.append(results[-1])
        return results

    def pick(self):
        return self.chance.choice(self.arrays[-4:] if self.coin() else self.arrays)

    def coin(self):
        return self.chance.random() < 0.5

    def like(self, x):
        return self.shaped(x.shape)

    def shaped(self, shape):
        same = [x for x in self.arrays if x.shape == shape]
        if same and self.chance.random() < 0.8:
            return self.chance.choice(same)
        if self.chance.random() < 0.15:
            return self.narrow(np.arange(math.prod(shape)).reshape(shape) * self.coin())
        flat, size = self.pick().ravel(), math.prod(shape)
        return jnp.tile(flat, -(-size // flat.size))[-size:].reshape(shape)

    def narrow(self, x):
        masks = {"b": 1, "f": 255}
        return jnp.asarray(x & masks.get(self.dtype.kind, -1)).astype(self.dtype)

    def number(self, limit):
        x = self.pick()
        if self.coin():
            return x.astype("int32").sum() % limit
        return x[tuple(map(self.chance.randrange, x.shape))].astype("int32") % limit

    def index(self, length, shape=()):
        """Now and then out of range."""
        if shape:
            return (self.shaped(shape).astype("int32") + self.number(length)) % (length + 2) - 1
        return self.number(length + 2) - 1

    def mixed(self, x):
        y = self.like(x) if self.coin() else self.shaped(x.shape[1:])
        if self.chance.random() < 0.25:
            return jnp.where(self.number(2) == 0, x, y)
        return self.narrow(3 * x.astype("int32") + y.astype("int32") + 1)

    def viewed(self, x):
        if not x.ndim:
            return self.shaped(self.chance.choice(SMALL_SHAPES))
        axis = self.chance.randrange(x.ndim)
        views = [
            lambda: x.T,
            lambda: x.T.reshape(x.shape),
            lambda: x.ravel(),
            lambda: x.reshape(x.shape[::-1]),
            lambda: jnp.flip(x, axis),
            lambda: jnp.roll(x, 1, axis),
            lambda: x[::2],
            lambda: jnp.broadcast_to(x[-1], x.shape),
        ]
        return self.chance.choice(views)()

    def place(self, x):
        if not x.ndim:
            return ()
        places = [
            *[lambda: (self.index(len(x)),)] * 3,
            lambda: tuple(map(self.index, x.shape)),
            lambda: (..., self.index(x.shape[-1])),
            lambda: (self.index(len(x), (self.chance.choice([2, 5]),)),),
            lambda: (self.chance.randrange(len(x)),),
            lambda: (slice(len(x) // 2, None),),
        ]
        return self.chance.choice(places)()

    def gathered(self, x):
        return x.at[self.place(x)].get(mode=self.chance.choice(["clip", "fill"]), fill_value=1)

    def updated(self, x):
        if x.ndim and self.chance.random() < 0.2:
            part = self.chance.choice([x[::-2], self.shaped((1, *x.shape[1:]))])
            return lax.dynamic_update_slice_in_dim(x, part, self.index(len(x)), 0)
        place = self.place(x)
        old = x.at[place].get(mode="clip")
        new = self.chance.choice([self.mixed, self.like, jnp.flip])(old)
        may_repeat = any(np.ndim(i) for i in place)
        ways = ["max", *["add"] * (self.dtype.kind in "iu"), *["set"] * 2 * (not may_repeat)]
        update = getattr(x.at[place], self.chance.choice(ways))
        return update(new, mode=self.chance.choice(["clip", "drop"]))

    def reduced(self, x):
        x = jnp.atleast_1d(x).astype("int32")
        reduce = self.chance.choice([jnp.sum, jnp.max, jnp.argmax, jnp.cumsum])
        return self.narrow(reduce(x, self.chance.randrange(x.ndim)))

    def carries(self):
        return [self.pick() for _ in range(self.chance.randint(1, 4))]

    def inner(self, closed=False):
        """A function that makes the scope of a nested block."""
        seed, arrays = self.chance.random(), [] if closed else list(self.arrays)
        return lambda *more: _Scope(seed, [*arrays, *more], self.dtype, self.depth - 1)

    def loop(self):
        body, test, tests_carries = self.inner(), self.inner(), self.coin()
        turns = self.number(4) if self.coin() else self.chance.randrange(4)

        def goes_on(state):
            scope = test(*state[1])
            scope.extend(tests_carries)
            return (state[0] < turns) & (scope.number(5) > 0 if tests_carries else True)

        def turn(state):
            return state[0] + 1, body(self.narrow(state[0])).next_values(state[1])

        return lax.while_loop(goes_on, turn, (0, self.carries()))[1]

    def scan(self):
        body, rows = self.inner(), jnp.atleast_1d(self.pick())[: self.chance.randint(1, 6)]

        def turn(carries, row):
            scope = body(row)
            return scope.next_values(carries), scope.pick()

        carries, stacked = lax.scan(turn, self.carries(), rows, reverse=self.coin())
        return [*carries, stacked if stacked.size < 300 else stacked[-1]]

    def mapped(self):
        body, rows = self.inner(), jnp.atleast_1d(self.pick())[:3]

        def each(row):
            scope = body(row)
            return scope.chance.choice([scope.loop, scope.switch, scope.scan])()[0]

        stacked = jax.vmap(each)(rows)
        return [stacked if stacked.size < 300 else stacked[-1]]

    def switch(self):
        scopes = [self.inner() for _ in range(self.chance.randint(2, 3))]
        branches = [partial(lambda scope, now: scope().next_values(now), s) for s in scopes]
        if self.coin():
            branches[self.chance.randrange(2)] = lambda now: now
        return lax.switch(self.number(len(branches)), branches, self.carries())

    def when(self):
        body, carries, flag = self.inner(), self.carries(), self.number(7) == 0
        if self.coin():
            return when(flag, lambda: body().next_values(carries), carries)
        x = jnp.atleast_1d(carries[0])
        row, new = jnp.where(flag, self.index(len(x)), len(x)), self.shaped(x.shape[1:])
        return [lax.cond(in_any_run(flag), lambda: x.at[row].set(new, mode="drop"), lambda: x)]

    def loop_in_any_run(self):
        body = self.inner(closed=True)

        def turn(state):
            left, carries = state
            select = partial(jnp.where, left > 0)
            return jax.tree.map(select, (left - 1, body().next_values(carries)), state)

        return while_any_run(lambda now: now[0] > 0, turn, (self.number(3), self.carries()), 2)[1]
