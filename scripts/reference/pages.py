"""A MkDocs hook that gives every public name an entry in the API reference."""

import inspect

from mkdocs.structure.files import File

import jaxrl_tab as rl


def on_files(files, config):
    for name, namespace in _exported(rl).items():
        if inspect.ismodule(namespace):
            content = f"# rl.{name}\n\n{namespace.__doc__}\n\n{_entries(namespace)}"
            files.append(File.generated(config, f"api/{name}.md", content=content))
    return files


def on_page_markdown(markdown, page, **_):
    return markdown.replace("<!-- top-level names -->", _entries(rl))


def _exported(namespace):
    return {name: getattr(namespace, name) for name in sorted(namespace.__all__, key=str.lower)}


def _entries(namespace):
    members = (value for value in _exported(namespace).values() if not inspect.ismodule(value))
    return "\n\n".join(f"::: {value.__module__}.{value.__qualname__}" for value in members)
