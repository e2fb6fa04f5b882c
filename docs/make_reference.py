"""Write reference.md from the numpydoc docstrings: `uv run python docs/make_reference.py`."""

import doctest
import inspect
import re
import textwrap
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from types import ModuleType

import pauca

PAGE = Path(__file__).with_name("reference.md")
MODULES = ("penalties", "images", "measures", "codes", "memory", "networks", "plot", "blocks")

_INTRODUCTION = """\
`docs/make_reference.py` makes this page from the docstrings. The examples assume
`import numpy as np, pauca` and the public names of their own module, and show what they print as
comments. A method that several classes share is described once."""
_LISTED_SECTIONS = ("Parameters", "Attributes")
_NAMES = r"\*{0,2}[\w.]+(?:, \*{0,2}[\w.]+)*"  # such as "X" or "lower, upper" or "**options"


def page() -> str:
    """Return the whole page as Markdown."""
    links = ", ".join(_link(module.__name__) for module in modules())
    parts = ["# API reference", _INTRODUCTION, links]
    for module in modules():
        parts += [f"## {module.__name__}", markdown(module.__doc__)]
        for name, thing in public_names(module):
            parts += [f"### {name}", f"```text\n{name}{_signature(thing)}\n```"]
            parts.append(markdown(thing.__doc__))
            if inspect.isclass(thing) and module is not pauca.blocks:
                parts.append(_method_list(thing))
    return "\n\n".join(filter(None, parts)) + "\n"


def modules() -> list[ModuleType]:
    """Return the public modules, in the page's order."""
    return [pauca, *(getattr(pauca, name) for name in MODULES)]


def public_names(module: ModuleType) -> list[tuple[str, Callable]]:
    """Return a module's public functions and classes with their names, in alphabetical order."""
    pairs = [(name, getattr(module, name)) for name in sorted(module.__all__, key=str.lower)]
    return [(name, thing) for name, thing in pairs if not inspect.ismodule(thing)]


def public_methods(cls: type) -> list[str]:
    """Return the names of the public methods that a class has from pauca, in alphabetical order."""
    ours = [base for base in cls.__mro__ if base.__module__.startswith("pauca")]
    names = {name for base in ours for name, each in vars(base).items() if inspect.isfunction(each)}
    return sorted(name for name in names if not name.startswith(("_", "set_")))


def parameters(thing: Callable) -> list[inspect.Parameter]:
    """Return the parameters of a function, method or class, without `self`."""
    if inspect.isclass(thing) and issubclass(thing, Exception):
        return []
    return [each for each in inspect.signature(thing).parameters.values() if each.name != "self"]


def sections(docstring: str | None) -> dict[str, str]:
    """Return the text of each numpydoc section by its title, which is "" for the opening text."""
    text = inspect.cleandoc(docstring or "")
    opening, *rest = re.split(r"^(\w[\w ]*)\n-{3,}\n", text, flags=re.MULTILINE)
    bodies = {"": opening} | dict(zip(rest[::2], rest[1::2], strict=True))
    return {title: body.strip("\n") for title, body in bodies.items()}


def entries(body: str) -> list[tuple[str, str, str]]:
    """Return the names, the type and the description of each entry in a section."""
    found = []
    for first_line, indented in re.findall(r"^(\S.*)((?:\n+ +.*)*)", body, flags=re.MULTILINE):
        names, _, kind = first_line.partition(" : ")
        found.append((names, kind, _one_line(indented)))
    return found


def markdown(docstring: str | None) -> str:
    """Return a numpydoc docstring as Markdown."""
    return "\n\n".join(_section(title, body) for title, body in sections(docstring).items() if body)


def _section(title: str, body: str) -> str:
    """Return one section as Markdown: a list if it has several entries, and else running text."""
    if title in ("", "Examples"):
        return _with_fenced_examples(body)
    if title == "See Also":
        return "See also: " + " ".join(_related(*entry) for entry in entries(body))
    if title == "References":
        # A reference may run over lines, and ends at a blank line or a line's final full stop.
        items = [_one_line(each) for each in re.split(r"\n\n|(?<=\.)\n(?! )", body)]
    elif title in _LISTED_SECTIONS or re.match(rf"{_NAMES} : |.*\n +\S", body):
        items = [_entry(*entry) for entry in entries(body)]
    else:
        items = [_one_line(body)]

    if len(items) == 1:
        return f"{title}: {items[0]}"
    return f"{title}:\n\n" + "\n".join(f"- {item}" for item in items)


def _with_fenced_examples(text: str) -> str:
    """Return the text with its doctests as fenced code, whose output is in comments.

    The prompts go, so that the code can be pasted and is not run again with the other pages.
    """
    paragraphs = []
    for paragraph in text.split("\n\n"):
        prose, prompt, rest = paragraph.partition(">>>")
        if prose.strip():
            paragraphs.append(prose.rstrip())
        if prompt:
            indent = prose.rpartition("\n")[2]
            paragraphs.append(f"```python\n{_code(indent + prompt + rest)}```")
    return "\n\n".join(paragraphs).replace("```\n\n```python\n", "\n")


def _code(session: str) -> str:
    """Return a doctest as plain code, spaced as the formatter wants, with output as comments."""
    code = ""
    for example in doctest.DocTestParser().get_examples(session):
        code += re.sub(r" *# doctest:.*", "", example.source)
        if example.source.startswith("class "):
            code += "\n\n"
        code += textwrap.indent(example.want.replace("<BLANKLINE>", ""), "# ")
    return re.sub(r"^((?:(?:import|from) .*\n)++)(?=.)", r"\1\n", code, flags=re.MULTILINE)


def _entry(names: str, kind: str, description: str) -> str:
    """Return a parameter, attribute or result on one line."""
    label = f"`{names}`" if re.fullmatch(_NAMES, names) else names
    if kind:
        label += f" ({kind})"
    return f"{label}: {description}" if description else label


def _related(names: str, description: str, continuation: str) -> str:
    """Return an entry of See Also, with links to the names that have one heading on the page."""
    links = []
    for name in names.removesuffix(" :").split(", "):
        heading = name.rpartition(".")[2]
        links.append(
            _link(name, heading) if _headings().count(heading.lower()) == 1 else f"`{name}`"
        )
    text = _one_line(f"{description} {continuation}")
    return ", ".join(links) + (f": {text}" if text else ".")


def _method_list(cls: type) -> str:
    """Return a class's methods as a list, with only a link for those described elsewhere."""
    items = []
    shared = defaultdict(list)
    for name in public_methods(cls):
        owner = _method_owners()[_method_text(cls, name)]
        if owner is cls:
            items.append(_method_text(cls, name))
        else:
            shared[owner].append(f"`{name}`")

    for owner, names in shared.items():
        items.append(f"- {', '.join(names)}: as in {_link(owner.__name__)}.")
    return "\n".join(items)


@cache
def _method_text(cls: type, name: str) -> str:
    """Return a method as an item of a list, with each of its sections nested below it."""
    method = getattr(cls, name)
    bodies = sections(inspect.getdoc(method))
    summary = _with_fenced_examples(bodies.pop(""))
    text = f"**`{name}{_signature(method)}`** {summary}".rstrip()

    for title, body in bodies.items():
        if title == "Examples":
            text += f"\n\n{_section(title, body)}\n"
        elif title == "Parameters":
            text += "".join(f"\n- {_entry(*entry)}" for entry in entries(body))
        else:
            text += "\n- " + _section(title, body).replace("\n\n", "\n").replace("\n", "\n  ")
    return "- " + textwrap.indent(text.rstrip(), "  ").lstrip()


@cache
def _method_owners() -> dict[str, type]:
    """Return, for each method's text, the class under which it is shown.

    That is the public class whose own docstring it is, or else the first class that has it.
    """
    owners: dict[str, type] = {}
    for cls in _classes_with_methods():
        for name in public_methods(cls):
            is_author = name in vars(cls) and vars(cls)[name].__doc__
            text = _method_text(cls, name)
            if text not in owners or (is_author and issubclass(owners[text], cls)):
                owners[text] = cls
    return owners


def _classes_with_methods() -> Iterator[type]:
    """Yield the classes whose methods are listed. Those of the blocks have a guide of their own."""
    for module in modules():
        if module is not pauca.blocks:
            yield from (thing for _, thing in public_names(module) if inspect.isclass(thing))


@cache
def _headings() -> list[str]:
    """Return the heading of each public name, in lower case as in its anchor."""
    return [name.lower() for module in modules() for name, _ in public_names(module)]


def _link(name: str, heading: str = "") -> str:
    """Return a name as a link to a heading on the page, by default its own."""
    return f"[`{name}`](#{(heading or name).replace('.', '').lower()})"


def _signature(thing: Callable) -> str:
    """Return a signature without annotations, or nothing for an exception."""
    if inspect.isclass(thing) and issubclass(thing, Exception):
        return ""
    bare = [each.replace(annotation=each.empty) for each in parameters(thing)]
    return re.sub(r"<function (\w+) at \w+>", r"\1", str(inspect.Signature(bare)))


def _one_line(text: str) -> str:
    """Return the text with single spaces in place of its line breaks and indents."""
    return " ".join(text.split())


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
