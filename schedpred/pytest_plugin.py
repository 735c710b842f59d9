"""Adds the explanation of an answer to the report of an assertion that fails on it."""

import sys
from collections.abc import Generator

import pytest


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call() -> Generator[None, None, None]:
    # Every pytest run loads this plugin, so it imports nothing that the tests have not.
    if questions := sys.modules.get("schedpred.query.questions"):
        questions.recently_shown.clear()
    try:
        yield
    except AssertionError as error:
        if questions := sys.modules.get("schedpred.query.questions"):
            for text in dict.fromkeys([answer.explanation for answer in questions.recently_shown]):
                error.add_note(f"\n{text}")
        raise
