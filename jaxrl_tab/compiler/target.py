"""What the code for one kind of device differs in."""

from typing import Protocol

from jaxrl_tab.compiler.assembly import Code, Scalar


class Target(Protocol):
    """A kind of device."""

    @property
    def lanes(self) -> int:
        """The runs that one instruction handles."""

    @property
    def width(self) -> int:
        """The runs in a group, whose arrays lie together in memory."""

    @property
    def gathers(self) -> bool:
        """Whether its instruction for loading from several addresses is worth using."""

    def any_run(self, code: Code, flag: Scalar) -> Scalar:
        """Whether `flag` holds in any run that is stepping together with this one."""

    def wrap(self, name: str, code: Code, record_bytes: dict[str, int]) -> str:
        """The function `name`, which runs `code` for each group of runs.

        It takes a pointer to each segment, the number of groups, and the stage's argument. `code`
        names the group's records and the whole of `%outputs` after their segments, and uses
        `%groups`, `%group` and `%argument`. If a group has several threads, `%thread` counts them.
        """
