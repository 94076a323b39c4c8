"""Prints tensors from gdb."""

EXPECTED = {
    "matrix": "Tensor float32 [2, 3] = [[0, 1, 2], [3, 4, 5]]",
    "none": "Tensor float32 [0, 3] = []",
    "mask": "Tensor bool [3] = [false, true, true]",
    "transposed": "Ref float32 [3, 2] strides [1, 3] = [[0, 3], [1, 4], [2, 5]]",
    "reference": "Ref float32 [3, 2] strides [1, 3] = [[0, 3], [1, 4], [2, 5]]",
    "number": "Tensor bfloat16 [] = 1.5",
    "halves": "Tensor float16 [2] = [-0.25, -0.25]",
    "bytes": "Tensor uint8 [1] = [200]",
    "wave": "Tensor complex128 [1] = [1-2j]",
    "deep": "Tensor int64 [1, 1, 1, 1, 1, 1, 2] = [[[[[[[0, 1]]]]]]]",
    "long_row": "Tensor int64 [2000] = [0, 1, 2, ..., 1997, 1998, 1999]",
    "small": "Fixed float64 [2, 2] = [[1, 2], [3, 4.5]]",
}


def test_dtype_shape_and_values_are_shown(tools):
    program = tools.build("test/integration/gdb/values.cpp", "-g")
    commands = [f"source {tools.root}/tools/gdb/tensor_printers.py", "run", "frame function main"]
    commands += [f"print {name}" for name in [*EXPECTED, "huge"]]
    output = tools.run(
        "gdb", "-nx", "-batch", "-iex", "set debuginfod enabled off", *(f"-ex={line}" for line in commands), program
    )
    *printed, huge = [line.split(" = ", 1)[1] for line in output.splitlines() if line.startswith("$")]
    assert printed == list(EXPECTED.values())
    assert huge.endswith("...]")
    assert len(huge) < 20000
