"""What a folder has been asked to hold, and what computed it."""

import json
from typing import Any, NamedTuple

from jaxrl_tab.core.digest import digest_of
from jaxrl_tab.loop.budget import Budget
from jaxrl_tab.store.conditions import NUMERICS
from jaxrl_tab.store.layout import Layout
from jaxrl_tab.store.merging import check_same_task, merged, refuse_differences

FORMAT = 2
_UNNAMED = ""  # the program of a block in format 1


class Code(NamedTuple):
    """What computed one agent's runs.

    Attributes:
        software: The versions under which they were last computed or checked.
        witnesses: By a setting's key, the digest of what is computed for that setting.
        programs: The digests of the programs whose blocks belong to the folder.
    """

    software: dict[str, str]
    witnesses: dict[str, str]
    programs: list[str]


class Manifest(NamedTuple):
    """`code` and `modules`, from which each class and function is imported, are by agent."""

    layouts: dict[str, Layout]
    conditions: dict[str, str]
    versions: dict[str, str]
    code: dict[str, Code]
    modules: dict[str, dict[str, str]]

    @property
    def runs(self) -> int:
        return sum(layout.runs for layout in self.layouts.values())

    @property
    def budget(self) -> Budget:
        return next(iter(self.layouts.values())).budget

    @property
    def programs(self) -> dict[str, list[str]]:
        return {agent: code.programs for agent, code in self.code.items()}

    @property
    def is_of_format_1(self) -> bool:
        return all(programs == [_UNNAMED] for programs in self.programs.values())

    def extended(self, asked: Manifest) -> Manifest:
        """This manifest with the settings that `asked` adds. A conflict among them is refused."""
        # Nothing else is worth naming if the first differs. Only XLA adds conditions of its own.
        for names in ([NUMERICS], [name for name in self.conditions if name in asked.conditions]):
            refuse_differences(*({n: side.conditions[n] for n in names} for side in (self, asked)))
        layouts, modules = dict(self.layouts), dict(self.modules)
        for name, layout in asked.layouts.items():
            if name not in layouts:
                check_same_task(next(iter(self.layouts.values())), layout)
            layouts[name] = merged(layouts[name], layout) if name in layouts else layout
            modules[name] = modules.get(name, {}) | asked.modules[name]
        if asked.layouts.keys() >= layouts.keys():
            layouts = {name: layouts[name] for name in asked.layouts}
        conditions = self.conditions | asked.conditions
        return self._replace(layouts=layouts, conditions=conditions, modules=modules)

    def text(self) -> str:
        table = {"format": FORMAT, "agents": [layout.to_json() for layout in self.layouts.values()]}
        table |= {"conditions": self.conditions, "versions": self.versions, "modules": self.modules}
        table["code"] = {agent: code._asdict() for agent, code in self.code.items()}
        return json.dumps(table | {"checksum": _checksum(table)}, indent=1) + "\n"

    @classmethod
    def from_json(cls, table: dict[str, Any]) -> Manifest:
        if "checksum" in table and table["checksum"] != _checksum(table):
            raise ValueError("it fails its checksum")
        table = _from_format_1(table) if table["format"] == 1 else table
        layouts = {entry["agent"]: Layout.from_json(entry) for entry in table["agents"]}
        code = {agent: Code(**table["code"][agent]) for agent in layouts}
        modules = {agent: table["modules"][agent] for agent in layouts}
        return cls(layouts, table["conditions"], table["versions"], code, modules)


def _checksum(table: dict[str, Any]) -> str:
    """Damage that still parses would give runs other labels, or hide them."""
    return digest_of(json.dumps({key: part for key, part in table.items() if key != "checksum"}))


def _from_format_1(table: dict[str, Any]) -> dict[str, Any]:
    """Releases up to 0.3 ran on XLA, each with numbers of its own. Their blocks name no program."""
    agents = [entry["agent"] for entry in table["agents"]]
    numerics = f"that of jaxrl_tab {table['versions']['jaxrl_tab']}"
    return table | {
        "conditions": {NUMERICS: numerics, "engine": "xla"} | table["conditions"],
        "code": dict.fromkeys(agents, Code(table["versions"], {}, [_UNNAMED])._asdict()),
        "modules": dict.fromkeys(agents, table["homes"]),
    }
