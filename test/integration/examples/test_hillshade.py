"""Compares the hillshade example with Matplotlib. Requires pytest, NumPy and Matplotlib."""

import subprocess
from pathlib import Path

import numpy as np
import pytest
from matplotlib import cbook
from matplotlib.colors import LightSource

DEV = Path(__file__).resolve().parents[3] / "dev"


def load_jacksboro():
    return cbook.get_sample_data("jacksboro_fault_dem.npz")["elevation"]


def make_noise():
    return np.random.default_rng(1).normal(size=(61, 83))


def make_noise_with_nans():
    grid = make_noise()
    grid[0, 0] = grid[30, 40] = grid[-2, 5:9] = np.nan
    return grid


GRIDS = {
    "jacksboro": load_jacksboro,
    "fortran order, big-endian": lambda: load_jacksboro().astype(">i2").T,
    "float32": lambda: make_noise().astype(np.float32),
    "large offset": lambda: 6.4e6 + make_noise() / 100,
    "nearly flat": lambda: make_noise() * 1e-5,
    "nan cells": make_noise_with_nans,
    "flat": lambda: np.full((4, 5), 7, np.uint8),
    "plane in shadow": lambda: -np.add.outer(np.arange(4), np.arange(5)) * 9,
    "2 by 2": lambda: make_noise()[:2, :2],
}


def run_hillshade(*arguments):
    return subprocess.run([DEV, "run", "hillshade", *arguments], capture_output=True, text=True)


def shade_grid(grid, output):
    source = output.with_name("in.npy")
    np.save(source, grid)
    return run_hillshade(source, output)


@pytest.mark.parametrize("name", GRIDS)
def test_matches_matplotlib(name, tmp_path):
    grid, output = GRIDS[name](), tmp_path / "out.npy"
    result = shade_grid(grid, output)
    assert result.returncode == 0, result.stderr
    np.testing.assert_allclose(np.load(output), LightSource().hillshade(grid), rtol=0, atol=1e-4, strict=True)


@pytest.mark.parametrize("name", ["fortran order, big-endian", "nan cells"])
def test_pgm_output(name, tmp_path):
    grid, output = GRIDS[name](), tmp_path / "out.pgm"
    assert shade_grid(grid, output).returncode == 0
    magic, size, max_value, pixels = output.read_bytes().split(b"\n", 3)
    assert (magic, size, max_value) == (b"P5", b"%d %d" % grid.shape[::-1], b"255")
    expected = np.nan_to_num(LightSource().hillshade(grid)) * 255
    np.testing.assert_allclose(np.frombuffer(pixels, np.uint8).reshape(grid.shape), expected, rtol=0, atol=0.501)


@pytest.mark.parametrize("shape", [(), (5,), (1, 5), (5, 0), (3, 3, 3)], ids=str)
def test_rejects_invalid_shape(shape, tmp_path):
    result = shade_grid(np.zeros(shape), tmp_path / "out.npy")
    assert result.returncode == 1
    assert f"in.npy' has the shape {list(shape)}" in result.stderr
    assert not (tmp_path / "out.npy").exists()


def test_error_names_the_missing_file(tmp_path):
    result = run_hillshade(tmp_path / "none.npy", tmp_path / "out.npy")
    assert result.returncode == 1
    assert "none.npy': cannot open the file" in result.stderr


def test_rejects_unknown_output_format(tmp_path):
    result = shade_grid(make_noise(), tmp_path / "out.png")
    assert result.returncode == 2
    assert "usage" in result.stderr
