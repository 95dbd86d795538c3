"""The harnesses without atheris, so that they keep up with the parsers."""

import importlib

import pytest

from tests.fuzz.material import PARSERS


@pytest.mark.parametrize("name", PARSERS)
def test_a_harness_passes_its_own_seeds(name):
    harness = importlib.import_module(f"tests.fuzz.{name}")
    for seed in harness.seeds():
        harness.target(seed)
