"""Rewrite the generated part of python.md from the signatures and docstrings: python docs/generate_reference.py"""

import dataclasses
import inspect
import re
import textwrap
from functools import cached_property
from pathlib import Path

import ridgeflow
from ridgeflow import evaluation

PAGE = Path(__file__).with_name("python.md")
START_MARKER, END_MARKER = "<!-- generate_reference.py writes from here -->\n", "<!-- to here -->\n"
EXPANDED_CLASSES = ridgeflow.Gallery, evaluation.Evaluator  # each of their methods gets an entry
LINE_LENGTH = 120


def list_public_objects(module):
    """Return the public objects of `module` by name."""
    return {name: getattr(module, name) for name in sorted(module.__all__, key=str.lower)}


def list_members(cls):
    """Return the public methods and properties that Ridgeflow defines for `cls`, by name."""
    bases = [base for base in cls.__mro__ if base.__module__.startswith("ridgeflow.")]
    members = {name: getattr(cls, name, None) for base in bases for name in vars(base) if not name.startswith("_")}
    return {
        name: member
        for name, member in sorted(members.items())
        if inspect.isfunction(member) or inspect.ismethod(member) or isinstance(member, property | cached_property)
    }


def list_fields(cls):
    """Return the public fields of a dataclass or a named tuple; of another class, its documented attributes."""
    if dataclasses.is_dataclass(cls):
        return [field.name for field in dataclasses.fields(cls) if not field.name.startswith("_")]
    attributes = inspect.getdoc(cls).partition("\nAttributes\n")[2]
    return list(getattr(cls, "_fields", None) or re.findall(r"^(\w+) :", attributes, re.MULTILINE))


def format_call(name, value):
    """Return `name` and, if `value` is callable, its parameters without annotations."""
    if not callable(value):
        return f"`{name}`"
    parameters = [one for one in inspect.signature(value).parameters.values() if one.name != "self"]
    signature = str(inspect.Signature([one.replace(annotation=one.empty) for one in parameters]))
    return f"`{name}{re.sub(r'<built-in function (.+?)>', lambda match: match[1], signature)}`".replace("'", '"')


def get_summary(value):
    """Return the first sentence of the docstring."""
    return re.split(r"(?<=\.) (?=[A-Z`])", " ".join(inspect.getdoc(value).split("\n\n")[0].split()))[0]


def format_entry(name, value):
    """Return the list item of a function, a property or a class; for an expanded class, also those of its members."""
    if inspect.isclass(value) and value not in EXPANDED_CLASSES:
        members = ", ".join(f"`{member}`" for member in (*list_fields(value), *list_members(value)))
        text = f"`{name}`: {get_summary(value)}" + (f" Has {members}." if members else "")
    else:
        text = f"{format_call(name, value)}: {get_summary(value)}"
    entry = textwrap.fill(text, LINE_LENGTH, initial_indent="- ", subsequent_indent="  ", break_on_hyphens=False) + "\n"
    if value in EXPANDED_CLASSES:
        entry += "".join(format_entry(f".{member_name}", member) for member_name, member in list_members(value).items())
    return entry


def get_section_title(value):
    """Return the heading under which an object of `ridgeflow` is listed."""
    if inspect.isclass(value) and value not in EXPANDED_CLASSES:
        return "Exceptions" if issubclass(value, Exception) else "Types"
    return {"formats": "Files", "gallery": "Gallery"}.get(value.__module__.split(".")[1], "Prints")


def generate_page():
    """Return the page, with the text between the markers replaced."""
    sections = {title: [] for title in ("Files", "Prints", "Gallery", "Types", "Exceptions")}
    for name, value in list_public_objects(ridgeflow).items():
        sections[get_section_title(value)].append(format_entry(name, value))
    sections["ridgeflow.evaluation"] = [format_entry(*item) for item in list_public_objects(evaluation).items()]
    head, rest = PAGE.read_text(encoding="utf-8").split(START_MARKER)
    body = "".join(f"\n## {title}\n\n{''.join(entries)}" for title, entries in sections.items())
    return f"{head}{START_MARKER}{body}\n{END_MARKER}{rest.split(END_MARKER)[1]}"


if __name__ == "__main__":
    PAGE.write_text(generate_page(), encoding="utf-8", newline="\n")
