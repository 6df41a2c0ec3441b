"""What a run's bits depend on besides its settings: the software, the device and our own code."""

import ast
import functools
import hashlib
import importlib
import platform
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp

PACKAGE = "jaxrl_tab"
_ROOT = Path(__file__).parents[2]
_DOCUMENTED = (ast.Module, ast.ClassDef, ast.FunctionDef)


def conditions(xla_device: Any = None) -> dict[str, str]:
    """The JAX version and the precision, and the kind of device if XLA is to do any runs on it."""
    found = {
        "JAX version": jax.__version__,
        "jaxlib version": metadata.version("jaxlib"),
        "precision": jnp.result_type(float).name,
        "matrix precision": str(jax.default_matmul_precision.value or "default"),
    }
    if xla_device is not None:
        found["device"] = f"{xla_device.device_kind} on {platform.machine()}"
    return found


def our_code(modules: Iterable[str]) -> dict[str, str]:
    """A digest for each of our modules that a run's program, or any of `modules`, imports.

    Comments, docstrings and layout do not count, and nor do a package's lists of exports.
    """
    pending, seen, digests = {f"{PACKAGE}.study.program", *modules}, set(), {}
    while pending:
        seen.add(module := pending.pop())
        digest, imports = _read(module)
        pending |= imports - seen
        if digest:
            digests[module] = digest
    return dict(sorted(digests.items()))


def digest_of(content: str | bytes) -> str:
    """Sixteen hexadecimal digits that stand for `content`."""
    content = content.encode(errors="backslashreplace") if isinstance(content, str) else content
    return hashlib.blake2b(content, digest_size=8).hexdigest()


@functools.cache
def _read(module: str) -> tuple[str | None, set[str]]:
    place = _ROOT.joinpath(*module.split("."))
    path = place / "__init__.py" if place.is_dir() else place.with_suffix(".py")
    if not module.startswith(f"{PACKAGE}.") or not path.is_file():
        return None, set()
    tree, imports = ast.parse(path.read_bytes()), set()
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and node.module:
            imports |= {_source(node.module, name.name) for name in node.names}
        elif isinstance(node, _DOCUMENTED):
            node.body = [line for line in node.body if not _is_docstring(line)]
    return None if place.is_dir() else digest_of(ast.unparse(tree)), imports


def _source(module: str, name: str) -> str:
    """The module behind `from module import name`, so that one export does not bring them all."""
    place = _ROOT.joinpath(*module.split("."))
    if module.partition(".")[0] != PACKAGE or not place.is_dir():
        return module
    if (place / name).is_dir() or (place / f"{name}.py").is_file():
        return f"{module}.{name}"
    return getattr(getattr(importlib.import_module(module), name, None), "__module__", module)


def _is_docstring(line: ast.stmt) -> bool:
    return isinstance(line, ast.Expr) and isinstance(line.value, ast.Constant)
