"""Runs libFuzzer on each parser for FUZZ_SECONDS, by default ten minutes. Add each finding to the unit tests."""

import os
import struct

import pytest


def make_npy_file(descr, fortran_order, shape, data, version=1):
    text = f"{{'descr': '{descr}', 'fortran_order': {fortran_order}, 'shape': {shape}, }}\n".encode()
    return b"\x93NUMPY" + bytes([version, 0]) + struct.pack("<H" if version == 1 else "<I", len(text)) + text + data


def make_safetensors_file(text, data):
    return struct.pack("<Q", len(text)) + text + data


SEEDS = {
    "npy": [
        make_npy_file("<f4", False, (2, 3), bytes(24)),
        make_npy_file(">c8", True, (1, 0, 2), b"", 2),
        make_npy_file("|b1", False, (), b"\2", 3),
    ],
    "safetensors": [
        make_safetensors_file(
            b'{"__metadata__":{"a":"b\\""},"w":{"dtype":"F32","shape":[2,1],"data_offsets":[0,8]},'
            b'"b":{"dtype":"BOOL","shape":[0,3],"data_offsets":[8,8]}}  ',
            bytes(8),
        )
    ],
    "einsum": [b"ij,jk->ik;23;32", b"...ii,i, ab...->b...;1233;3;222", b"a,b,c,ab,bc,ca;2;3;1;23;31;12"],
}
DICTIONARY_TOKENS = [
    "9223372036854775807",
    "4294967296",
    "4611686018427387904",
    "->",
    "...",
    "True",
    "BF16",
    "<f16",
    "-1",
    "1,1,1,1,",
]


@pytest.mark.parametrize("parser", SEEDS)
def test_parser(tools, tmp_path, parser):
    flags = ["-O1", "-g1", "-DTENSOR_NO_SIMD", "-fsanitize=fuzzer,address,undefined", "-fno-sanitize-recover=all"]
    program = tools.build(f"test/fuzz/{parser}.cpp", *flags, compiler="clang++")
    (tmp_path / "corpus").mkdir()
    for index, seed in enumerate(SEEDS[parser]):
        (tmp_path / "corpus" / str(index)).write_bytes(seed)
    (tmp_path / "dictionary").write_text("".join(f'"{token}"\n' for token in DICTIONARY_TOKENS))
    limits = [f"-max_total_time={os.environ.get('FUZZ_SECONDS', '600')}", "-timeout=5", "-malloc_limit_mb=64"]
    output = tools.run(program, "corpus", "-dict=dictionary", "-seed=1", "-max_len=1024", *limits, cwd=tmp_path)
    assert "Done" in output.splitlines()[-1]
    print(output.splitlines()[-1])
