"""Getting and setting the traces of the active features, as `Weights.entries` does for weights."""

from jax import Array

from jaxrl_tab.weights.cache import current
from jaxrl_tab.weights.lazy_traces import LazyTraces
from jaxrl_tab.weights.pending import updated
from jaxrl_tab.weights.plain import Reading, active_rows
from jaxrl_tab.weights.traced import TracedWeights


def active_entries(weights: TracedWeights, reading: Reading) -> tuple[Array, Array]:
    """The rows of w and of z for the features of `reading`, each `[active, action]`."""
    if isinstance(weights, LazyTraces):
        return updated(*current(weights, reading).rows)
    active = reading.active
    return active_rows(active, weights.table), active_rows(active, weights.trace_table)


def with_active_traces(weights: TracedWeights, reading: Reading, traces: Array) -> TracedWeights:
    """The same weights, with `traces` in place of the rows of z that `active_entries` gives."""
    indices = reading.active.indices
    if isinstance(weights, LazyTraces):
        return weights.written(indices, (active_entries(weights, reading)[0], traces))
    whole = traces if indices is None else weights.trace_table.at[indices].set(traces)
    return weights.unchecked(traces=whole)
