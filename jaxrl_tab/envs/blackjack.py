"""Blackjack from an infinite deck."""

import collections
import functools
import itertools

import jax.numpy as jnp
import numpy as np

from jaxrl_tab.core import fields
from jaxrl_tab.core.errors import ConfigError
from jaxrl_tab.core.model import Model
from jaxrl_tab.core.protocols import time_limit
from jaxrl_tab.envs.finite import FiniteEnvironment

STICK, HIT = 0, 1
_CARDS = {card: (4 if card == 10 else 1) / 13 for card in range(1, 11)}
_HANDS = list(itertools.product((False, True), _CARDS, range(12, 22)))
_FIRST_NATURAL, _OVER = 200, 210


class Blackjack(FiniteEnvironment):
    """Blackjack from an infinite deck, against a dealer who sticks on 17 or more.

    It is the textbook's test of Monte Carlo methods. A player whose sum is below 12 always hits, so
    a game begins when there is a decision to make.

    Observations:
        States 0 to 199 are the hands that `Blackjack.state` numbers, so
        `values[:200].reshape(2, 10, 10)` is indexed by usable ace, dealer's card and sum. States
        200 to 209 are a natural, which is a two-card 21, against each of the dealer's cards. State
        210 is the end of the game.

    Actions:
        0 sticks and 1 hits. A natural is settled whatever the action.

    Rewards:
        The last step pays 1 for a win, 0 for a draw and −1 for a loss. Other steps pay 0.

    Ending:
        The episode terminates when the player sticks or goes bust, or a natural is settled.

    References:
        Sutton and Barto (2018), Example 5.1.
    """

    naturals: bool = fields.flag(
        True, doc="Whether the player's two-card 21 beats a dealer's 21 of more cards."
    )
    start: int | None = fields.integer(
        None, 0, 199, static=True, doc="The state that every game starts in; None to deal."
    )
    max_episode_steps: int | None = time_limit(100)

    @staticmethod
    def state(total: int, dealer: int, usable_ace: bool = False) -> int:
        """Find the state that stands for a hand.

        Args:
            total: The player's sum, from 12 to 21.
            dealer: The dealer's visible card, from 1 for an ace to 10.
            usable_ace: Whether the player holds an ace that counts as 11.

        Returns:
            The state, from 0 to 199.

        Raises:
            ConfigError: If there is no such hand.
        """
        if (usable_ace, dealer, total) not in _HANDS:
            ranges = "a total from 12 to 21 and a dealer's card from 1 to 10"
            raise ConfigError(f"Blackjack.state: needs {ranges}; got {total} and {dealer}")
        return _HANDS.index((usable_ace, dealer, total))

    @staticmethod
    def sticking_on(total: int) -> np.ndarray:
        """Build the policy that hits until its sum reaches a threshold.

        Args:
            total: The least sum on which to stick. The textbook evaluates 20.

        Returns:
            A `[state]` array of actions, to give as an agent's or a planner's `policy`.
        """
        return np.array([HIT if held < total else STICK for _, _, held in _HANDS] + [STICK] * 11)

    def model(self) -> Model:
        probability, next_state, reward = _outcomes()
        terminal = np.arange(_OVER + 1) >= (_OVER if self.naturals else _FIRST_NATURAL)
        model = Model.of(
            probability=probability, next_state=next_state, reward=reward, terminal=terminal
        )
        start = _deal(self.naturals) if self.start is None else {self.start: 1.0}
        return model._replace(
            start_states=jnp.array(list(start), jnp.int32),
            start_probability=jnp.array(list(start.values())),
        )


def _add(total: int, usable: bool, card: int) -> tuple[int, bool]:
    """The hand after one more card. An ace counts 11 while that does not bust."""
    hard = total - 10 * usable + card
    usable = (usable or card == 1) and hard <= 11
    return hard + 10 * usable, usable


@functools.cache
def _drawing_to(least: int, total: int, usable: bool) -> dict[tuple[int, bool], float]:
    """The chance of each hand that drawing until the sum is at least `least` ends with."""
    if total >= least:
        return {(total, usable): 1.0}
    ends: dict[tuple[int, bool], float] = collections.defaultdict(float)
    for card, chance in _CARDS.items():
        for hand, later in _drawing_to(least, *_add(total, usable, card)).items():
            ends[hand] += chance * later
    return ends


def _completing_21(card: int) -> float:
    """The chance that a second card makes a natural."""
    return {1: _CARDS[10], 10: _CARDS[1]}.get(card, 0.0)


@functools.cache
def _outcomes() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Probability, next state and reward. Sticking loses, draws or wins; hitting draws a card."""
    shape = _OVER + 1, 2, len(_CARDS)
    probability, next_state, reward = np.zeros(shape), np.full(shape, _OVER), np.zeros(shape)
    reward[:, STICK, :3] = reward[_FIRST_NATURAL:, HIT, :3] = -1, 0, 1
    for state, (usable, dealer, total) in enumerate(_HANDS):
        for (theirs, _), chance in _drawing_to(17, *_add(0, False, dealer)).items():
            probability[state, STICK, 2 if theirs > 21 else 1 + np.sign(total - theirs)] += chance
        for outcome, (card, chance) in enumerate(_CARDS.items()):
            after, still_usable = _add(total, usable, card)
            probability[state, HIT, outcome] = chance
            if after > 21:
                reward[state, HIT, outcome] = -1
            else:
                next_state[state, HIT, outcome] = Blackjack.state(after, dealer, still_usable)
    for state, dealer in enumerate(_CARDS, _FIRST_NATURAL):
        probability[state, :, 1:3] = _completing_21(dealer), 1 - _completing_21(dealer)
    probability[_OVER, :, 1] = 1
    return probability, next_state, reward


@functools.cache
def _deal(naturals: bool) -> dict[int, float]:
    """The chance of each first state."""
    natural = sum(chance * _completing_21(card) for card, chance in _CARDS.items())
    start = {}
    for dealer, shown in _CARDS.items():
        for (total, usable), chance in _drawing_to(12, 0, False).items():
            start[Blackjack.state(total, dealer, usable)] = shown * chance
        if naturals:
            start[_FIRST_NATURAL + dealer - 1] = shown * natural
            others = start[Blackjack.state(21, dealer, True)] - shown * natural
            start[Blackjack.state(21, dealer, True)] = max(others, 0)
    return start
