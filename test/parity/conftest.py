"""The option that selects a seeded fraction of the cases, for CI."""

import random


def pytest_addoption(parser):
    parser.addoption("--share", type=float, default=1, help="the fraction of each test function's cases to run")


def pytest_collection_modifyitems(config, items):
    """Keeps the first case of every test function, and each other case with the probability `--share`."""
    seen_functions, selected, deselected = set(), [], []
    for item in items:
        is_selected = item.function not in seen_functions or random.Random(item.name).random() < config.option.share
        (selected if is_selected else deselected).append(item)
        seen_functions.add(item.function)
    config.hook.pytest_deselected(items=deselected)
    items[:] = selected
