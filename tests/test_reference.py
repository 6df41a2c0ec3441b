"""The docstrings, from which the API reference is made: their examples run, and none has a gap."""

import ast
import doctest
import inspect
import re
from annotationlib import Format
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import jaxrl_tab as rl
from jaxrl_tab.core.listing import components

PACKAGE = Path(rl.__file__).parent
EXPORTED = {name: getattr(rl, name) for name in rl.__all__}
NAMESPACES = {"rl": rl} | {f"rl.{n}": v for n, v in EXPORTED.items() if inspect.ismodule(v)}
ENVIRONMENT_LABELS = "Observations", "Actions", "Rewards", "Ending"


def docstrings(node, name):
    """Each docstring under `node` with its dotted name. An attribute's has its owner's name."""
    for child in node.body:
        match child:
            case ast.Expr(ast.Constant(str(text))):
                yield name, text, child.lineno
            case ast.ClassDef() | ast.FunctionDef():
                yield from docstrings(child, f"{name}.{child.name}")


def examples():
    """They are read from the source, so that no module has to be imported, or listed here."""
    for path in sorted(PACKAGE.rglob("*.py")):
        if ">>>" in (source := path.read_text(encoding="utf-8")):
            module = ".".join(path.relative_to(PACKAGE).with_suffix("").parts)
            for name, text, line in docstrings(ast.parse(source), module):
                found = doctest.DocTestParser().get_doctest(
                    text, {"__name__": "example"}, name, str(path), line - 1
                )
                if found.examples:
                    yield pytest.param(found, id=name)


@pytest.mark.quick_compile(fused=True)
@pytest.mark.parametrize("example", list(examples()))
def test_examples_print_what_they_show(example, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    report = []
    outcome = doctest.DocTestRunner(verbose=False).run(example, out=report.append)
    plt.close("all")
    assert not outcome.failed, "".join(report)


def section(value, label):
    """The indented text under a label in the docstring that `value` has of its own."""
    text = inspect.cleandoc(value.__doc__ or "")
    found = re.search(rf"^{label}:\n((?: {{4}}.*\n?|\n)+)", text, re.MULTILINE)
    return found[1] if found else ""


def entries(value, label):
    return re.findall(r"^ {4}\**(\w+):\s+\S", section(value, label), re.MULTILINE)


def gaps(value):
    """What the docstring of a public function or class lacks, or has wrong."""
    # A dataclass or a named tuple with no docstring is given its signature as one.
    if not value.__doc__ or re.fullmatch(rf"{value.__name__}\(([a-z*].*)?\)", value.__doc__):
        yield "has no docstring"
    if not inspect.isclass(value):
        signature = inspect.signature(value, annotation_format=Format.STRING)
        if sorted(entries(value, "Args")) != sorted(signature.parameters):
            yield f"Args: must name {', '.join(signature.parameters)}"
        if signature.return_annotation != "None" and not section(value, "Returns"):
            yield "has no Returns:"
    elif issubclass(value, tuple) and not set(entries(value, "Attributes")) >= set(value._fields):
        yield f"Attributes: must name {', '.join(value._fields)}"


@pytest.mark.parametrize("namespace", NAMESPACES.values(), ids=NAMESPACES)
def test_public_names_describe_their_arguments_results_and_fields(namespace):
    exported = {name: getattr(namespace, name) for name in namespace.__all__}
    found = {name: list(gaps(value)) for name, value in exported.items() if callable(value)}
    assert namespace.__doc__
    assert {name: lacking for name, lacking in found.items() if lacking} == {}


@pytest.mark.parametrize("label", ENVIRONMENT_LABELS)
def test_environments_describe_their_task(label):
    assert [name for name, env in components(rl.envs).items() if not section(env, label)] == []


def test_agents_give_their_source():
    agents = components(rl.agents)
    assert [name for name, agent in agents.items() if not section(agent, "References")] == []
