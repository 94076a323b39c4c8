"""Recurrent networks, packing, embeddings, attention and dropout, against PyTorch."""

import itertools

import pytest
import tensor
import torch
import torch.nn.functional as F
from bridge import assert_same, call_op
from torch.nn.utils import rnn

NETWORKS = {
    "rnn_tanh": (torch.nn.RNN, {}),
    "rnn_relu": (torch.nn.RNN, {"nonlinearity": "relu"}),
    "gru": (torch.nn.GRU, {}),
    "lstm": (torch.nn.LSTM, {}),
    "lstm with a projection": (torch.nn.LSTM, {"proj_size": 11}),
}


@pytest.fixture(autouse=True)
def set_seed():
    torch.manual_seed(0)


@pytest.mark.filterwarnings("ignore:LSTM with projections")
@pytest.mark.parametrize("kind", NETWORKS)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_sequence_networks(kind, dtype):
    module, options = NETWORKS[kind]
    name = kind.split()[0]
    for size, batch, layers, bias, is_bidirectional in itertools.product(
        [21, 64], [1, 9], [1, 3], [False, True], [False, True]
    ):
        network = module(13, size, layers, bias=bias, bidirectional=is_bidirectional, dtype=dtype, **options)
        params = [param.detach() for param in network.parameters()]
        h, c = (
            torch.randn(layers * (1 + is_bidirectional), batch, n, dtype=dtype)
            for n in (options.get("proj_size", size), size)
        )
        settings = ([h, c] if name == "lstm" else h, params, bias, layers, 0.5, False, is_bidirectional)
        x = torch.randn(7, batch, 13, dtype=dtype)
        packed = rnn.pack_padded_sequence(x, torch.randint(1, 8, (batch,)).sort(descending=True).values)
        for args in [(x, *settings, False), (x.transpose(0, 1), *settings, True), (*packed[:2], *settings)]:
            assert_same(call_op(name, *args), getattr(torch, name)(*args))
        if "proj_size" not in options:
            args = (x[0], [h[0], c[0]] if name == "lstm" else h[0], *params[: 2 + 2 * bias])
            assert_same(call_op(name + "_cell", *args), getattr(torch, name + "_cell")(*args))
    # With a probability of 1, dropout between the layers is not random.
    args = (x, *settings[:4], 1.0, True, is_bidirectional, False)
    assert_same(call_op(name, *args), getattr(torch, name)(*args))
    with pytest.raises(tensor.Error, match="tensors in params"):
        call_op(name, x, settings[0], params[1:], *settings[2:], False)


@pytest.mark.parametrize("batch_first", [False, True])
def test_sequence_packing(batch_first):
    x = torch.randn(6, 6, 2, 3)
    for lengths, is_sorted in [([5, 5, 3, 2, 2, 1], True), ([2, 6, 1, 4, 5, 3], False)]:
        expected = rnn.pack_padded_sequence(x, lengths, batch_first, is_sorted)
        assert_same(call_op("pack_padded_sequence", x, torch.tensor(lengths), batch_first, is_sorted), tuple(expected))
        for total in (None, 8):
            assert_same(
                call_op("pad_packed_sequence", expected, batch_first, -1, total),
                rnn.pad_packed_sequence(expected, batch_first, -1, total),
            )
    for lengths in ([1, 2, 3, 4, 5, 6], [7, 1, 1, 1, 1, 1], [3, 2, 1, 1, 1, 0], [2, 1]):
        with pytest.raises(tensor.Error):
            call_op("pack_padded_sequence", x, lengths)


def test_sequence_embeddings():
    table, indices = torch.randn(50, 83), torch.randint(50, (200,))
    offsets = torch.tensor([0, 0, 17, 60, 200])
    for mode, last in itertools.product(["sum", "mean", "max"], [False, True]):
        options = {"mode": mode, "include_last_offset": last, "padding_idx": -2}
        assert_same(
            call_op("embedding_bag", indices, table, offsets, **options),
            F.embedding_bag(indices, table, offsets, **options),
        )
    actual_table = table.clone()
    assert call_op("embedding_renorm_", actual_table, indices[:30] - 25, 9.0, 2) is actual_table
    assert_same(actual_table, torch.embedding_renorm_(table, indices[:30] - 25, 9.0, 2))
    for name, invalid_index in itertools.product(["embedding", "embedding_bag"], [-1, 50]):
        with pytest.raises(tensor.Error, match=f"index {invalid_index}"):
            call_op(name, torch.tensor([[invalid_index]]), table)
    with pytest.raises(tensor.Error, match="offsets"):
        call_op("embedding_bag", indices, table, torch.tensor([0, 9, 3]))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
@pytest.mark.parametrize(("queries", "keys"), [(1, 1), (1, 301), (3, 97), (17, 96), (150, 40), (200, 333)])
def test_sequence_attention(dtype, queries, keys):
    query = torch.randn(2, queries, 6, 24, dtype=dtype).transpose(1, 2)
    key, value = torch.randn(2, 6, keys, 24, dtype=dtype), torch.randn(2, 6, 70, keys, dtype=dtype).mT
    bool_mask = torch.rand(queries, keys) < 0.5
    bool_mask[queries // 2] = False
    additive_mask = torch.randn(2, 1, 1, keys, dtype=dtype).masked_fill(~bool_mask[0], -torch.inf)

    def compare_with_torch(*args, **options):
        wide = [x.double() if x.is_floating_point() else x for x in args]
        expected = F.scaled_dot_product_attention(*wide, **options).to(dtype)
        assert_same(call_op("scaled_dot_product_attention", *args, **options), expected)

    compare_with_torch(query, key, value, scale=0.3)
    compare_with_torch(query, key, value, is_causal=True)
    compare_with_torch(query, key, value, bool_mask)
    compare_with_torch(query, key, value, additive_mask)
    compare_with_torch(query, key[:1], value[0], is_causal=True)
    compare_with_torch(query, key[:, :2], value[:, :2], bool_mask, enable_gqa=True)
    compare_with_torch(query, key[:, :2], value[:, :3], enable_gqa=True)


@pytest.mark.parametrize("queries", [2, 100])
def test_sequence_attention_drops_weights(queries):
    """With the identity as `value`, the result is the attention weights."""
    query, key, value = torch.randn(600 // queries, queries, 8), torch.randn(1, 120, 8), torch.eye(120)
    weights = F.scaled_dot_product_attention(query, key, value[None])
    actual = call_op("scaled_dot_product_attention", query, key, value, dropout_p=0.25)
    assert_same(actual, weights * (actual != 0) / 0.75)
    assert abs((actual == 0).float().mean() - 0.25) < 0.01


@pytest.mark.parametrize("name", ["dropout", "feature_dropout", "alpha_dropout", "feature_alpha_dropout"])
def test_dropout_matches_pytorch_values_and_rate(name):
    x = torch.full((200, 200, 3), 0.75)
    for actual in (call_op(name, x, 0.3, True), call_op(name + "_", x.clone(), 0.3, True)):
        values, counts = actual.unique(return_counts=True)
        assert_same(values, getattr(torch, name)(x, 0.3, True).unique())
        assert abs(counts[0] / x.numel() - 0.3) < 0.01
        assert torch.equal(actual[..., 0], actual[..., 2]) == name.startswith("feature")


def test_dropout_masks_and_slopes():
    x = torch.randn(40000)
    actual, mask = call_op("native_dropout", x, 0.2, None)
    assert_same(actual, x * mask / 0.8)
    assert abs(mask.float().mean() - 0.8) < 0.01
    assert_same(call_op("native_dropout", x, 0.2, False), torch.native_dropout(x, 0.2, False))
    slopes = call_op("rrelu", x, 0.1, 0.3, True) / x
    assert (slopes[x > 0] == 1).all()
    assert (slopes[x < 0].quantile(torch.tensor([0, 0.5, 1])) - torch.tensor([0.1, 0.2, 0.3])).abs().max() < 0.003
