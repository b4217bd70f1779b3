"""The Python reference is what the docstrings generate, and every public name has one."""

import inspect

import pytest

import ridgeflow
from docs.generate_reference import PAGE, generate_page, list_members, list_public_objects
from ridgeflow import evaluation

PUBLIC_OBJECTS = list_public_objects(ridgeflow) | list_public_objects(evaluation)


def test_reference_page_is_current():
    assert PAGE.read_text(encoding="utf-8") == generate_page(), "run: python docs/generate_reference.py"


@pytest.mark.parametrize("name", PUBLIC_OBJECTS)
def test_public_name_and_its_members_start_their_docstrings_with_a_sentence(name):
    value = PUBLIC_OBJECTS[name]
    members = {name: value} | (list_members(value) if inspect.isclass(value) else {})
    summaries = {name: (member.__doc__ or "").split("\n\n")[0].strip() for name, member in members.items()}
    assert [name for name, summary in summaries.items() if not summary.endswith(".")] == []
    assert f"`{name}" in PAGE.read_text(encoding="utf-8")
