"""Colours and labels in the plots of studies."""

import collections

import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.colors import to_hex

import jaxrl_tab as rl
from jaxrl_tab import plot
from jaxrl_tab.analysis.plots import style
from tests.analysis.support import runs


@pytest.fixture(autouse=True)
def _as_in_a_new_process(monkeypatch):
    monkeypatch.setattr(style, "_given", collections.defaultdict(dict))
    plt.switch_backend("agg")
    yield
    plt.close("all")


def study(*names):
    """Each agent does better than the one before, and better with a larger alpha."""
    scores = np.array([[1, 2], [3, 4]])
    return rl.Result({name: runs(scores + n, alpha=[0.1, 0.5]) for n, name in enumerate(names)})


def colors(ax):
    lines, labels = ax.get_legend_handles_labels()
    return {text: to_hex(line.get_color()) for line, text in zip(lines, labels, strict=True)}


def test_an_agent_keeps_its_colour_in_any_plot_rank_selection_and_study():
    result = study("QLearning", "td")  # these two hash to one colour
    curves, sensitivity = map(colors, plot.overview(result).axes)
    own = sensitivity["td"]
    assert own != sensitivity["QLearning"]
    assert curves["td alpha=0.5"] == own
    assert colors(plot.sensitivity(result.data.sel(agent=["td"]))) == {"td": own}
    assert style.Style(result["td"].assign_attrs(agent="td")).color("td") == own
    assert style.Style(study("td", "other")).color("td") == own


def test_forgetting_frees_a_colour_that_another_agent_took():
    alone = style.Style(study("td")).color("td")
    style.forget_colors()
    assert style.Style(study("QLearning", "td")).color("td") != alone
    style.forget_colors()
    assert style.Style(study("td")).color("td") == alone


def test_a_colour_follows_from_the_name_and_the_cycle():
    assert style.Style(study("sarsa", "q")).color("q") == to_hex("C3")
    with plt.rc_context({"axes.prop_cycle": plt.cycler(color=["red", "blue"])}):
        assert style.Style(study("q")).color("q") == to_hex("blue")


def test_a_few_agents_and_an_agents_settings_get_the_clearest_colours():
    clearest = {to_hex(f"C{n}") for n in range(5)}
    found, ax = style.Style(study("Q", "double")), plt.subplot()
    looks = [found.line(ax, "Q", {"alpha": n}) for n in range(4)]
    assert {found.color("double"), *(look["color"] for look in looks)} == clearest


def test_long_numbers_are_rounded_while_they_stay_distinct_and_keys_are_not():
    alpha = [0.0948683, 0.3162278, 0.3164444, 0.03125, 0.9996838, 3162.278]
    data = runs(np.ones((6, 2)), alpha=alpha)
    shown = [style.Style(data).value("alpha", one) for one in alpha]
    assert shown == ["0.0949", "0.3162", "0.3164", "0.03125", "0.9997", "3160"]
    found = style.Style(data, {"alpha=0.0948683": "red"}, {"alpha=0.0948683": "slow"})
    look = found.line(plt.subplot(), "agent", {"alpha": alpha[0]})
    assert (look["color"], look["label"]) == ("red", "slow")


def test_no_two_agents_or_settings_look_the_same():
    names, ax = [f"agent {n}" for n in range(15)], plt.subplot()
    found = style.Style(study(*names))
    assert len(set(map(found.color, names))) == 15
    looks = [found.line(ax, name, {"alpha": n}) for name in names[:3] for n in range(4)]
    assert len({look["color"] for look in looks}) == 12
    assert len({look["marker"] for look in looks[:4]}) == 4


def test_an_agent_drawn_again_on_the_same_axes_gets_another_colour():
    ax, data = plt.subplot(), study("q").data
    for alpha in 0.1, 0.5:
        plot.learning_curves(data.sel(alpha=alpha), ax=ax)
    assert ax.lines[0].get_color() != ax.lines[1].get_color()


def test_chosen_colours_are_exact_and_other_agents_give_way():
    result = study("q", "sarsa")
    chosen = {"sarsa": "C3", "sarsa alpha=0.1": (0, 0, 1), "in another study": "green"}
    found = colors(plot.learning_curves(result, colors=chosen))
    assert [found["sarsa alpha=0.5"], found["sarsa alpha=0.1"]] == [to_hex("C3"), "#0000ff"]
    assert len(set(found.values())) == 4
    assert style.Style(result).color("q") == to_hex("C3")  # only for that figure


@pytest.mark.parametrize(
    ("labels", "shown"),
    [
        (None, r" _\$x_\$ alpha=0.1, env=\$a\$"),
        ({"_$x_$": "$Q$", "alpha": r"$\alpha$"}, r"$Q$ $\alpha$=0.1, env=\$a\$"),
        ({"_$x_$": "_5 $", "alpha=0.1": "slow", "$a$": "A"}, r" _5 \$ slow, env=A"),
        ({"_$x_$ alpha=0.1, env=$a$": "ours"}, "ours"),
    ],
)
def test_labels_may_be_mathtext_and_names_never_are(labels, shown):
    found = style.Style(study("_$x_$", "b"), labels=labels)
    assert found.label("_$x_$", {"alpha": 0.1, "env": "$a$"}) == shown


def test_names_stay_text_when_latex_sets_the_figure():
    with plt.rc_context({"text.usetex": True}):
        assert style.Style(study("a_1 & b")).label("a_1 & b") == r"a\_1 \& b"


def test_axes_take_labels_and_a_metrics_name_stays_text():
    data = runs(np.ones((2, 2, 2)), alpha=[0.1, 0.5], kind=["a", "b"]).rename(reward="$r^$")
    labels = {"kind": "Kind", "kind=a": "first"}
    for ax in (
        plot.sensitivity(data, "kind", "max:$r^$", labels=labels),
        plot.heat_map(data, "kind", score="max:$r^$", labels=labels),
    ):
        assert ax.get_xlabel() == "Kind"
        assert [tick.get_text() for tick in ax.get_xticklabels()] == ["first", "b"]
        assert ax.figure.axes[-1].get_ylabel() == r"mean \$r^\$"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"colors": ["red"]}, "colors: must be a dict"),
        ({"colors": {"sarsa": "reddish"}}, "colors: 'sarsa' has 'reddish'"),
        ({"colors": {"sarsaa": "red"}}, "colors: unknown agent .* Did you mean 'sarsa'"),
        ({"labels": {"sarsa": 1}}, "labels: 'sarsa' has 1, which is not text"),
        ({"labels": {"sarsa": "$x_$"}}, "labels: .* not valid mathtext"),
    ],
)
def test_bad_colours_and_labels_are_refused(options, message):
    with pytest.raises(rl.ConfigError, match=message):
        plot.overview(study("sarsa"), **options)
    assert not plt.get_fignums()
