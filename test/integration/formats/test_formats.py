"""Round-trips files of NumPy and of the safetensors package through the library. Each is converted to the other format,
so that a bug in a reader cannot cancel one in the writer."""

import os
import subprocess
import zipfile

import numpy as np
import pytest
import safetensors.numpy
import safetensors.torch
import torch

COMMON_DTYPES = ["?", "u1", "u2", "u4", "u8", "i1", "i2", "i4", "i8", "f2", "f4", "f8", "c8"]


def copy_archive(source, target):
    subprocess.run([os.environ["COPY_ARCHIVE"], source, target], check=True)
    return target


def make_arrays(codes):
    numbers = np.random.default_rng(0).uniform(0, 100, 105)
    shapes = [(), (0, 3), (7,), (3, 5, 7)]
    return {
        f"größe/重 {code} {shape}": numbers[: int(np.prod(shape))].reshape(shape).astype(code)
        for code in codes
        for shape in shapes
    }


def assert_arrays_equal(actual, expected):
    assert set(actual) == set(expected)
    for name, array in expected.items():
        np.testing.assert_array_equal(actual[name], array.astype(array.dtype.newbyteorder("=")), strict=True)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz_to_safetensors(tmp_path, save):
    arrays = make_arrays(COMMON_DTYPES) | {"fortran": np.arange(6.0).reshape(2, 3).T, "big": np.arange(5, dtype=">i4")}
    save(tmp_path / "in.npz", **arrays)
    assert_arrays_equal(
        safetensors.numpy.load_file(copy_archive(tmp_path / "in.npz", tmp_path / "out.safetensors")), arrays
    )


@pytest.mark.parametrize("name", ["out.npz", "compressed.npz"])
@pytest.mark.parametrize("codes", [COMMON_DTYPES, []])
def test_safetensors_to_npz(tmp_path, name, codes):
    safetensors.numpy.save_file(make_arrays(codes), tmp_path / "in.safetensors", {"a": "b"})
    assert_arrays_equal(np.load(copy_archive(tmp_path / "in.safetensors", tmp_path / name)), make_arrays(codes))


def test_format_specific_dtypes(tmp_path):
    np.savez(tmp_path / "in.npz", **make_arrays(["c16"]))
    assert_arrays_equal(np.load(copy_archive(tmp_path / "in.npz", tmp_path / "out.npz")), make_arrays(["c16"]))
    x = torch.linspace(-3, 3, 50).bfloat16()
    safetensors.torch.save_file({"x": x}, tmp_path / "in.safetensors")
    actual = safetensors.torch.load_file(copy_archive(tmp_path / "in.safetensors", tmp_path / "out.safetensors"))
    torch.testing.assert_close(actual["x"], x, rtol=0, atol=0)


def test_macos_metadata_members_are_ignored(tmp_path):
    np.save(tmp_path / "x.npy", np.arange(3))
    with zipfile.ZipFile(tmp_path / "in.npz", "w") as archive:
        archive.write(tmp_path / "x.npy", "x.npy")
        archive.writestr("__MACOSX/._x.npy", "resource fork")
        archive.writestr(".DS_Store", "")
    assert_arrays_equal(np.load(copy_archive(tmp_path / "in.npz", tmp_path / "out.npz")), {"x": np.arange(3)})


def test_zip64(tmp_path):
    large = np.zeros(2**32 + 5, np.uint8)
    large[-1] = 7
    np.savez_compressed(tmp_path / "in.npz", large=large, later=np.arange(3))
    actual = np.load(copy_archive(tmp_path / "in.npz", tmp_path / "compressed.npz"))
    assert (actual["large"][-2:].tolist(), actual["later"].tolist()) == ([0, 7], [0, 1, 2])
