"""Write reference.md from the docstrings: `uv run python docs/make_reference.py`."""

import inspect
import re
from pathlib import Path

import pauca

PAGE = Path(__file__).with_name("reference.md")
MODULES = ("penalties", "images", "measures", "codes", "memory", "networks", "plot", "blocks")


def page() -> str:
    modules = [pauca, *(getattr(pauca, name) for name in MODULES)]
    links = ", ".join(f"[`{m.__name__}`](#{m.__name__.replace('.', '')})" for m in modules)
    origin = "`docs/make_reference.py` makes this page from the docstrings."
    parts = ["# API reference", origin, links]
    for module in modules:
        parts += [f"## {module.__name__}", _text(module)]
        for name in sorted(module.__all__, key=str.lower):
            if not inspect.ismodule(thing := getattr(module, name)):
                parts += [f"### {name}", f"```text\n{name}{_signature(thing)}\n```", _text(thing)]
                parts += (
                    [_methods(thing)]
                    if inspect.isclass(thing) and module is not pauca.blocks
                    else []
                )
    return "\n\n".join(filter(None, parts)) + "\n"


def _signature(thing) -> str:
    if inspect.isclass(thing) and issubclass(thing, Exception):
        return ""
    parameters = inspect.signature(thing).parameters.values()
    bare = [each.replace(annotation=each.empty) for each in parameters if each.name != "self"]
    return re.sub(r"<function (\w+) at \w+>", r"\1", str(inspect.Signature(bare)))


def _methods(kind: type) -> str:
    ours = [base for base in kind.__mro__ if base.__module__.startswith("pauca")]
    names = {name for base in ours for name, each in vars(base).items() if inspect.isfunction(each)}
    lines = []
    for name in sorted(each for each in names if not each.startswith(("_", "set_"))):
        text = " ".join(_text(getattr(kind, name)).split())
        lines.append(f"- **`{name}{_signature(getattr(kind, name))}`** {text}".rstrip())
    return "\n".join(lines)


def _text(thing) -> str:
    """NumPy's sections as Markdown lists. Examples stay in `help`, where their names are known."""
    own = inspect.cleandoc(thing.__doc__ or "").split(">>>")[0]
    head, *sections = re.split(r"^(\w+)\n-+\n", own, flags=re.MULTILINE)
    parts = [head.strip()]
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        if " : " not in body and title != "Attributes":
            parts += [f"{title}: {' '.join(body.split())}"] if body.strip() else []
            continue
        entries = re.findall(r"^(\S.*)((?:\n +.*)*)", body, flags=re.MULTILINE)
        parts += [f"{title}:\n\n" + "\n".join(_entry(*each) for each in entries)]
    return "\n\n".join(parts)


def _entry(first: str, rest: str) -> str:
    names, _, kind = first.partition(" : ")
    are_names = re.fullmatch(r"[*\w]+(, \w+)*", names)
    label = (f"`{names}`" if are_names else names) + (f" ({kind})" if kind else "")
    return f"- {label}: {' '.join(rest.split())}" if rest else f"- {label}"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
