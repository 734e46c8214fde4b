"""Spoken orders for tests."""

import functools
import os
import shutil

import pytest
import sounds


def needs(found, fix):
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(fix)


@functools.cache
def spoken(words):
    needs(shutil.which("espeak-ng"), "install espeak-ng")
    return sounds.espeak(words)
