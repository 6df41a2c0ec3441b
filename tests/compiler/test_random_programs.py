"""Random programs give XLA's results, whatever the lanes and whatever the other runs do."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxrl_tab.compiler import Cpu, PerRun, Program, batches
from tests.compiler.random_programs import RandomProgram
from tests.compiler.support import assert_agrees, fused, with_lanes

pytestmark = pytest.mark.quick_compile

RUNS = 19


def stacked(runs):
    return jax.tree.map(lambda *parts: np.stack(parts), *runs)


def assert_same_bits(found, expected):
    for ours, theirs in zip(*map(jax.tree.leaves, (found, expected)), strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)
        assert ours.tobytes() == theirs.tobytes()


def shapes_of(arrays):
    return [jax.ShapeDtypeStruct(x.shape, x.dtype) for x in arrays]


def called(program, device, inputs, runs, calls):
    """The outputs of all the runs, for each `(stage, argument)` in turn."""
    outputs = [[b.call(*call) for call in calls] for b in batches(program, device, inputs, runs)]
    return jax.tree.map(lambda *parts: np.concatenate(parts), *outputs)


def check_program(seed, lane_counts):
    function = RandomProgram(seed)
    own, shared = function.inputs(RUNS)
    alone = jax.jit(function)
    expected = stacked([alone(*rows, *shared) for rows in zip(*own, strict=True)])
    stages = {"whole": lambda inputs, state, argument: (None, alone(*inputs))}
    program = Program(stages, shapes_of([x[0] for x in own] + shared))
    for lanes in lane_counts:
        for order in (np.arange(RUNS), np.random.default_rng(seed).integers(RUNS, size=40)):
            inputs = [PerRun(x, order) for x in own] + shared
            found = called(program, with_lanes(lanes), inputs, len(order), [("whole",)])
            assert_same_bits(found, [x[order] for x in expected])


def check_stages(seed, lane_counts):
    function = RandomProgram(seed, depth=2)

    def start(inputs, state, argument):
        scope = function.scope(inputs)
        scope.extend(2)
        return [scope.pick() for _ in range(4)], scope.pick()

    def advance(inputs, state, argument):
        scope = function.scope(inputs, "advance")
        scope.arrays.append(scope.narrow(argument))
        state = scope.next_values(scope.next_values(state))
        return state, scope.pick()

    def look(inputs, state, argument):
        return None, (state, function.scope(inputs, "look").next_values(state))

    stages = {stage.__name__: jax.jit(stage) for stage in (start, advance, look)}
    calls = [("start", 0), ("advance", 1), ("look", 0), ("advance", 2), ("advance", 3), ("look", 0)]

    def alone(inputs, state=None):
        for name, argument in calls:
            next_state, outputs = stages[name](inputs, state, np.int32(argument))
            state = next_state or state
            yield outputs

    own, shared = function.inputs(RUNS)
    expected = stacked([[*alone([*rows, *shared])] for rows in zip(*own, strict=True)])
    program = Program(stages, shapes_of([x[0] for x in own] + shared))
    for lanes in lane_counts:
        found = called(program, with_lanes(lanes), [*map(PerRun, own), *shared], RUNS, calls)
        assert_same_bits(found, expected)


@pytest.mark.parametrize("seed", range(12))
def test_a_run_gives_what_xla_does_among_any_neighbours(seed):
    check_program(seed, [(1, 4, 8, 16)[seed % 4]])


def test_every_lane_count_gives_the_same_bits():
    check_program(12, [1, 4, 8, 16])


@pytest.mark.parametrize("seed", range(3))
def test_stages_hand_on_their_state(seed):
    check_stages(seed, [(8, 1, 16)[seed]])


def test_more_runs_than_a_batch_holds():
    def start(inputs, state, argument):
        table, offset = inputs
        return jnp.tile(table, (310, 1)) + offset, None

    def advance(inputs, state, argument):
        state = state.at[inputs[1]].add(argument)
        return state, state.sum()

    tables, runs = np.arange(3 * 20, dtype=np.int32).reshape(3, 20), np.arange(301, dtype=np.int32)
    program = Program({"start": start, "advance": advance}, shapes_of([tables[0], runs[0]]))
    inputs, calls = [PerRun(tables, runs % 3), PerRun(runs)], [("start",), *[("advance", 5)] * 2]
    assert len([*batches(program, Cpu.host(), inputs, len(runs))]) > 2
    totals = called(program, Cpu.host(), inputs, len(runs), calls)[-1]
    np.testing.assert_array_equal(totals, 310 * tables.sum(1)[runs % 3] + 6200 * runs + 200)


def test_rows_are_checked_before_they_become_addresses():
    tables = np.arange(10 * 40, dtype=np.int32).reshape(10, 40)
    stages = {"last": lambda inputs, state, argument: (None, inputs[0][-1])}
    program = Program(stages, shapes_of([tables[0]]))

    def last(leaf, runs):
        return called(program, Cpu.host(), [leaf], runs, [("last",)])[0]

    assert last(PerRun(tables, np.int8([9, -2])), 2).tolist() == [399, 359]
    assert not [*batches(program, Cpu.host(), [PerRun(tables)], 0)]
    for leaf, runs in [(PerRun(tables, np.array([10**7])), 1), (PerRun(tables), 11)]:
        with pytest.raises(IndexError):
            last(leaf, runs)
    with pytest.raises(ValueError, match="shape"):
        last(PerRun(tables[:, :20]), 10)


def test_a_stage_may_not_change_the_shape_of_the_state():
    stages = {
        "start": lambda inputs, state, argument: (jnp.zeros(40), None),
        "shrink": lambda inputs, state, argument: (state[:20], state),
    }
    with pytest.raises(TypeError, match="shrink"):
        Program(stages, [])


def test_programs_share_their_code_only_if_they_compute_the_same():
    def module(function, length=40):
        stages = {"whole": lambda inputs, state, argument: (None, function(*inputs))}
        program = Program(stages, shapes_of([np.float32(0), np.zeros(length, np.float32)]))
        return program, Cpu.host().module(program, frozenset(program.inputs[:1]))

    _in_use, first = module(lambda x, unused: 2 * x)
    assert module(lambda x, unused: {"twice": 2 * x})[1] is first
    assert module(lambda x, unused: 3 * x)[1] is not first
    assert module(lambda x, unused: 2 * x, length=41)[1] is not first


def test_subnormal_numbers_survive_inside_a_callback():
    tiny = np.float32(2.0**-126) * np.arange(1, 4, dtype=np.float32)
    expected = (tiny / 8 * 2).view(np.int32)

    def shrunk_bits(x):
        return fused(lambda x, y: x / y * 2, np.asarray(x), shared=[np.float32(8)]).view(np.int32)

    assert expected.all()
    assert_same_bits(shrunk_bits(tiny), expected)
    inside = jax.jit(lambda x: jax.pure_callback(shrunk_bits, shapes_of([expected])[0], x))(tiny)
    assert_same_bits(np.asarray(inside), expected)


@pytest.mark.parametrize("lanes", [1, 4, 16])
@pytest.mark.parametrize("length", [33, 40, 67])
def test_long_rows_of_own_and_shared_tables_are_picked_updated_and_summed(length, lanes):
    def walk(table, row, shared):
        def step(count, now):
            table, total = now
            picked = table[jnp.stack([row + count, count]) % 5]
            total += picked.sum(1) + (picked[0] * shared[row % 5]).max()
            return table.at[(row + count) % 5].add(shared[(row + 2 * count) % 5]), total

        return jax.lax.fori_loop(0, row, step, (table, jnp.zeros(2, jnp.int32)))

    rng = np.random.default_rng(length)
    tables, rows = (
        rng.integers(9, size=(20, 5, length), dtype=np.int32),
        np.arange(19, dtype=np.int32),
    )
    assert_agrees(walk, tables[1:], rows, shared=[tables[0]], device=with_lanes(lanes))
