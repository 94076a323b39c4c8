// Indexing by tensors and masks, and data movement ops.
#include "backend_comparison.hpp"

using namespace tensor;
using namespace support;
using namespace tensor::indexing;

TEST_ON_BOTH_BACKENDS(random_layouts,
                      "gathers and scatters match the CPU for random shapes and strides, with repeated indices") {
  for (int round = 0; round < 50; ++round) {
    const Sizes shape = fixture.random.draw_shape(round % 8 == 0 ? 20'000 : 1000);
    if (shape.empty() || count_shape_elements(shape) == 0) continue;
    const std::int64_t dim = fixture.random.draw_below(std::ssize(shape)), size = shape[static_cast<std::size_t>(dim)];
    const Sizes index_shape = replace_at(shape, static_cast<std::size_t>(dim), fixture.random.draw_below(2 * size + 1));
    // Dividing by 3 makes the sums inexact, so that the result depends on the summation order.
    const auto x = fixture.make_random(shape), source = clone(fixture.make_random(index_shape) / 3);
    const auto element_indices = fixture.make_indices(index_shape, 0, size);
    const auto slice_indices = fixture.template make_indices<std::int32_t>({source.size(dim)}, 0, size);
    const auto flat_indices = fixture.make_indices(index_shape, -x.numel(), x.numel());
    CHECK_BACKENDS_EQUAL(gather(x, dim, element_indices)), CHECK_BACKENDS_EQUAL(index_select(x, dim, slice_indices)),
        CHECK_BACKENDS_EQUAL(take(x, flat_indices));
    CHECK_BACKENDS_EQUAL(scatter(x, dim, element_indices, source)),
        CHECK_BACKENDS_EQUAL(scatter_add(x, dim, element_indices, source)),
        CHECK_BACKENDS_EQUAL(index_copy(x, dim, slice_indices, source));
    CHECK_BACKENDS_EQUAL(x.index_add_(dim, slice_indices, source)),
        CHECK_BACKENDS_EQUAL(x.put_(flat_indices, source, true));
    CHECK_BACKENDS_EQUAL(x[x > 1]), CHECK_BACKENDS_EQUAL(nonzero(x > 1)),
        CHECK_BACKENDS_EQUAL(x.masked_scatter_(x < 0, arange(x.numel(), kFloat32, fixture.device)));
  }
}

TEST_ON_BOTH_BACKENDS(other_forms, "advanced indexing, scatter reductions and other dtypes match the CPU") {
  const auto x = fixture.make_random({5, 6, 7}), source = fixture.make_random({5, 6, 7});
  const auto rows = fixture.make_indices({4, 1}, -5, 5), columns = fixture.make_indices({3}, -7, 7),
             element_indices = fixture.make_indices({5, 6, 7}, 0, 6);
  CHECK_BACKENDS_EQUAL(x.index({rows, Slice(), columns})),
      CHECK_BACKENDS_EQUAL(x.index_put({rows, Slice(1, 3), columns}, source[0][0][0], true));
  CHECK_BACKENDS_EQUAL(take_along_dim(x, element_indices, 1)), CHECK_BACKENDS_EQUAL(index_fill(x, 2, columns, 9)),
      CHECK_BACKENDS_EQUAL(one_hot(element_indices[0])), CHECK_BACKENDS_EQUAL(masked_select(x, x[0] > 0));
  for (const Reduce reduction : {Reduce::Sum, Reduce::Prod, Reduce::Mean, Reduce::Amax, Reduce::Amin})
    CHECK_BACKENDS_EQUAL(scatter_reduce(x, 1, element_indices, source, reduction, false));
  CHECK_BACKENDS_EQUAL(index_add(x.to(kInt32), 1, element_indices[0][0].slice(0, 1), source.to(kInt32), -3));
  CHECK_BACKENDS_EQUAL(scatter_add(x.to(kInt8), 1, element_indices, source.to(kInt8))),
      CHECK_BACKENDS_EQUAL(scatter_add(x.to(kBFloat16), 1, element_indices, source.to(kBFloat16)));
  CHECK_BACKENDS_EQUAL(gather(x.to(kComplex128), 1, element_indices)), CHECK_BACKENDS_EQUAL(nonzero(x[0][0][0])),
      CHECK_BACKENDS_EQUAL(x[x > 100]);
}

TEST_ON_BOTH_BACKENDS(out_of_range_indices,
                      "an out-of-range index throws a recoverable error and writes nothing out of bounds") {
  const auto memory = zeros({3, 4}, fixture.device), x = memory[1];
  const auto invalid_indices = tensor::tensor({-5, -5}, fixture.device);
  CHECK_THROWS_ON_SYNC(x.index({invalid_indices}), "index -5 is out of range for dimension 0 of size 4");
  CHECK_THROWS_ON_SYNC(x.index_put_({-invalid_indices}, 1), "index 5 is out of range");
  CHECK_THROWS_ON_SYNC(x.scatter_add_(0, invalid_indices, ones({2}, fixture.device)), "scatter_add_: index -5");
  CHECK_THROWS_ON_SYNC(take(memory.t(), invalid_indices * 1000),
                       "take: index -5000 is out of range for a tensor of 12 elements");
  CHECK_THROWS_ON_SYNC(index_select(x.slice(0, 0, 0), 0, invalid_indices * 0), "of size 0");
  CHECK_THROWS_ON_SYNC(clone(invalid_indices % (invalid_indices + 5)), "integer division by zero");
  CHECK_BACKENDS_EQUAL(memory);
}

TEST_ON_BOTH_BACKENDS(data_movement, "data movement ops match the CPU") {
  const auto x = fixture.make_random({30, 40}), v = fixture.make_random({4}), tall = fixture.make_random({900, 20});
  const auto counts = fixture.make_indices({30}, 0, 4);
  CHECK_BACKENDS_EQUAL(cat({x.flip(1), x * 2}, 1)), CHECK_BACKENDS_EQUAL(stack({x, x}, 2)),
      CHECK_BACKENDS_EQUAL(hstack({v, v})), CHECK_BACKENDS_EQUAL(vstack({v, v})),
      CHECK_BACKENDS_EQUAL(cartesian_prod({v, v}));
  CHECK_BACKENDS_EQUAL(combinations(v)), CHECK_BACKENDS_EQUAL(constant_pad_nd(tall, {1, 2}, 7)),
      CHECK_BACKENDS_EQUAL(pad(x, {1, 2}, PadMode::Reflect)), CHECK_BACKENDS_EQUAL(roll(tall, 3, 1));
  CHECK_BACKENDS_EQUAL(diag(x)), CHECK_BACKENDS_EQUAL(diag_embed(x)), CHECK_BACKENDS_EQUAL(diagflat(v)),
      CHECK_BACKENDS_EQUAL(meshgrid({v, v})), CHECK_BACKENDS_EQUAL(rot90(x)), CHECK_BACKENDS_EQUAL(tile(x, {2}));
  CHECK_BACKENDS_EQUAL(repeat(x, {2, 1})), CHECK_BACKENDS_EQUAL(repeat_interleave(x, 2, 1)),
      CHECK_BACKENDS_EQUAL(repeat_interleave(x, counts, 0)), CHECK_BACKENDS_EQUAL(tril(x)),
      CHECK_BACKENDS_EQUAL(triu(x, 2));
  CHECK_BACKENDS_EQUAL(as_strided_scatter(x.contiguous(), v, {4}, {3})),
      CHECK_BACKENDS_EQUAL(diagonal_scatter(x, x.select(1, 0))), CHECK_BACKENDS_EQUAL(select_scatter(x, x[1], 0, 3));
  CHECK_BACKENDS_EQUAL(slice_scatter(x, x.slice(0, 0, 2), 0, 4, 6)),
      CHECK_BACKENDS_EQUAL(view_inverse(x, x.t()[1], x.diagonal()));
  CHECK_THROWS_ON_SYNC(repeat_interleave(counts - 1), "expected repeats >= 0, got -1");
}

TEST_ON_BOTH_BACKENDS(views, "views and names") {
  const auto x = fixture.make_random({4, 6}).contiguous();
  const auto z = clone(complex(x, -x));
  CHECK_BACKENDS_EQUAL(alias(x)), CHECK_BACKENDS_EQUAL(as_strided(x, {2, 2}, {1, 3})),
      CHECK_BACKENDS_EQUAL(broadcast_tensors({x, x[0]})), CHECK_BACKENDS_EQUAL(broadcast_to(x, {2, 4, 6})),
      CHECK_BACKENDS_EQUAL(chunk(x, 2));
  CHECK_BACKENDS_EQUAL(conj(z)), CHECK_BACKENDS_EQUAL(detach(x)), CHECK_BACKENDS_EQUAL(expand_as(x[0], x)),
      CHECK_BACKENDS_EQUAL(flatten(x.t())), CHECK_BACKENDS_EQUAL(imag(z)), CHECK_BACKENDS_EQUAL(real(z)),
      CHECK_BACKENDS_EQUAL(movedim(x, 0, 1));
  CHECK_BACKENDS_EQUAL(narrow(x, 1, 2, 3)), CHECK_BACKENDS_EQUAL(_neg_view(x)),
      CHECK_BACKENDS_EQUAL(permute(x, {1, 0})), CHECK_BACKENDS_EQUAL(reshape(x.t(), {3, 8})),
      CHECK_BACKENDS_EQUAL(resolve_conj(z)), CHECK_BACKENDS_EQUAL(resolve_neg(x));
  CHECK_BACKENDS_EQUAL(split(x, 3)), CHECK_BACKENDS_EQUAL(split_with_sizes(x, {1, 3})),
      CHECK_BACKENDS_EQUAL(squeeze(unsqueeze(x, 0))), CHECK_BACKENDS_EQUAL(unbind(x)),
      CHECK_BACKENDS_EQUAL(unflatten(x, 1, {2, 3}));
  CHECK_BACKENDS_EQUAL(tensor_split(x, tensor::tensor({1, 3}))), CHECK_BACKENDS_EQUAL(unfold(x, 1, 3, 2)),
      CHECK_BACKENDS_EQUAL(view_as_complex(view_as_real(z))), CHECK_BACKENDS_EQUAL(x.view(kInt32));
  const auto named = x.refine_names({"N", "C"});
  CHECK_BACKENDS_EQUAL(named.align_to({"C", "N"})), CHECK_BACKENDS_EQUAL(named[0].align_as(named)),
      CHECK_BACKENDS_EQUAL(align_tensors({named, named[0]})), CHECK_BACKENDS_EQUAL(sum(named.rename({"N", "D"}), "D"));
}
