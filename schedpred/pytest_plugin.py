"""Adds the explanation of an answer to the report of an assertion that fails on it."""

import sys
import traceback
from collections.abc import Generator
from typing import Any

import pytest


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call() -> Generator[None, None, None]:
    try:
        yield
    except AssertionError as error:
        # Every pytest run loads this plugin, so it imports nothing that the tests have not.
        if questions := sys.modules.get("schedpred.query.questions"):
            # pytest keeps an assertion's operands in its frame, and quotes those that it used.
            frame, _ = list(traceback.walk_tb(error.__traceback__))[-1]
            quoted: list[Any] = []
            for value in (frame.f_globals | frame.f_locals).values():
                is_answer = isinstance(value, questions.Answer | questions.Answers)
                if is_answer and repr(value)[:100] in str(error):
                    quoted += value[-8:] if isinstance(value, tuple) else [value]
            for text in dict.fromkeys(answer.explanation for answer in quoted):
                error.add_note(f"\n{text}")
        raise
