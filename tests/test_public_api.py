"""Pin the public names and signatures. After adding to them, run this file to rewrite the pins."""

import dataclasses
import inspect
import re
from pathlib import Path

import skholdout

PINS = Path(__file__).with_name("public_api.txt")
ROOT = Path(__file__).parents[1]
MODULES = [skholdout, skholdout.bounds, skholdout.exceptions, skholdout.mechanisms]


def public_objects():
    for module in MODULES:
        for name in module.__all__:
            if callable(value := getattr(module, name)):
                yield f"{module.__name__}.{name}", value


def signature_of(function):
    parameters = inspect.signature(function).parameters.values()
    return inspect.Signature(
        [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
    )


def own_members(cls):
    for base in cls.__mro__:
        if base.__module__.startswith("skholdout"):
            fields = dataclasses.fields(base) if dataclasses.is_dataclass(base) else ()
            yield from (field.name for field in fields)
            # scikit-learn generates the set_*_request methods, differently in each release.
            yield from (n for n, v in vars(base).items() if type(v).__name__ != "RequestMethod")


def describe(name, value):
    if inspect.isclass(value) and issubclass(value, BaseException):
        yield f"{name} < {', '.join(base.__name__ for base in value.__bases__)}"
        return
    yield f"{name}{signature_of(value)}"
    for member in sorted(set(own_members(value)) if inspect.isclass(value) else ()):
        if not member.startswith("_") or member == "__call__":
            attribute = getattr(value, member, None)
            yield f"    {member}{signature_of(attribute) if callable(attribute) else ''}"


def public_api():
    return [line for name, value in public_objects() for line in describe(name, value)]


def test_the_public_api_is_the_pinned_one():
    assert public_api() == PINS.read_text().splitlines()


def test_the_reference_lists_every_public_name():
    listed = set(re.findall(r"^   (\w+)$", (ROOT / "docs" / "api.md").read_text(), re.MULTILINE))
    assert listed == {name.rsplit(".", 1)[1] for name, _ in public_objects()}


def test_no_private_part_of_scikit_learn_is_imported():
    statement = re.compile(r"^\s*(?:from|import) sklearn[^(\n]*(?:\([^)]*\))?", re.MULTILINE)
    for source in (ROOT / "skholdout").rglob("*.py"):
        imports = statement.findall(source.read_text(encoding="utf-8"))
        assert not [line for line in imports if re.search(r"\b_", line)], source


if __name__ == "__main__":
    PINS.write_text("\n".join(public_api()) + "\n")
