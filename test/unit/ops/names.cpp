// Named dimensions, following the rules in the PyTorch 2 documentation.
#include <sstream>

#include "support/tensors.hpp"

using namespace tensor;
using namespace tensor::indexing;
using namespace support;

namespace {

Tensor<float> make_images() { return arange(24.F).view({2, 3, 4}).refine_names({"N", "C", "W"}); }

}  // namespace

TEST_CASE("every factory accepts names") {
  CHECK(zeros({2, 3}, {"N", None}).names() == Names{"N", None});
  CHECK(full({2}, 1, {"N"}, kFloat64).names() == Names{"N"});
  CHECK(empty({2}, Names{"N"}, kFloat64, kStrided, kCPU, false).names() == Names{"N"});
  CHECK(eye(2, Names{"row", "column"}).names() == Names{"row", "column"});
  CHECK(linspace(0, 1, 3, Names{"t"}).names() == Names{"t"});
  CHECK(tensor::tensor({{1, 2}}, Names{"N", "größe"}).names() == Names{"N", "größe"});
  CHECK(ones_like(make_images(), kInt32).names() == make_images().names());
  CHECK(!zeros({2}, {None}).has_names());
  CHECK((std::ostringstream() << zeros({1, 1}, {"N", None}).names()).str() == "[N, None]");
  CHECK_ERROR(zeros({2}, {"N", "C"}), "zeros: expected one name per dimension of the shape [2], got the names [N, C]");
  CHECK_ERROR(zeros({2, 2}, {"N", "N"}), "'N' appears twice");
  CHECK_ERROR(zeros({2}, {"1st"}), "got '1st'");
  CHECK_ERROR(zeros({2}, {"..."}), "is not a name");
}

TEST_CASE("a name identifies its dimension, and propagates with it") {
  const Tensor x = make_images();
  CHECK((x.size("C") == 3 && x.stride(std::string("N")) == 12));
  CHECK(sum(x * 2, {"W", 0}).names() == Names{"C"});
  CHECK(equal(x.amax("C").rename(None), x.rename(None).amax(1)));
  CHECK(x.mean(Names{"C"}, true).names() == x.names());
  CHECK(softmax(x, "C").names() == x.names());
  CHECK(softmax(x.repeat({5000, 1, 1}) + 1, "W").names() == x.names());
  CHECK(x.select("C", 0).names() == Names{"N", "W"});
  CHECK(x.unbind("W")[1].names() == Names{"N", "C"});
  CHECK(x.slice("N", 1).squeeze("N").t().names() == Names{"W", "C"});
  CHECK(x.permute({"W", "N", 1}).contiguous().to(kInt32).names() == Names{"W", "N", "C"});
  CHECK(x.index({None, 0, Slice(1)}).expand({5, 2, -1, -1}).names() == Names{None, None, "C", "W"});
  CHECK(x.index({Slice(), arange(2)}).names() == Names{"N", None, "W"});
  CHECK(x.index({x.select("W", 0) > 0}).names() == Names{None, "W"});
  CHECK(x.index_select("C", arange(2)).flip("W").roll(1, "N").names() == x.names());
  CHECK(x.index_fill("C", arange(1), 0).names() == x.names());
  CHECK(cat({x, x.rename({None, "..."})}, "C").names() == x.names());
  CHECK(stack({x, x}, 1).names() == Names{"N", None, "C", "W"});
  CHECK(x.reshape({2, 1, 3, 2, 2}).names() == Names{"N", None, "C", None, None});
  CHECK(x.transpose(0, 1).flatten(0, 1).names() == Names{None, "W"});
  CHECK(x.diagonal("D", "N", "W").names() == Names{"C", "D"});
  CHECK(x.view({2, 3, 4, 1, 1, 1, 1, 1}).transpose("N", 7).slice("C", 1).squeeze().names() == Names{"C", "W", "N"});
  CHECK_ERROR(x.sum("H"), "sum: no dimension is named 'H' among [N, C, W]");
  CHECK_ERROR(zeros({2}).size("N"), "among [None]");
  CHECK_ERROR(x.sum({"N", 0}), "appears twice");
  CHECK_ERROR(x.unsqueeze("N"), "expected an index for a new dimension");
}

TEST_CASE("pointwise ops unify names from the last dimension") {
  const Tensor x = make_images();
  CHECK((ones({4}) + exp(x)).names() == x.names());
  CHECK(where(ones({3, 1}, {"C", None}) > 0, ones({4}, {"W"}), ones({2, 1, 1})).names() == Names{None, "C", "W"});
  CHECK_ERROR(x + ones({4}, {"H"}), "add: the names [N, C, W] and [H] do not match: 'W' != 'H' in dimension -1");
  CHECK_ERROR(ones({2, 2}, {"N", None}) * ones({2}, {"N"}), "have 'N' in different dimensions");
  CHECK_ERROR(cat({x, x.rename({{"N", "B"}})}), "do not match");

  Tensor y = zeros({2, 3, 4});
  CHECK((y += x).names() == x.names());
  y = zeros({2, 3, 4}) + 1;
  CHECK(!y.has_names());
  CHECK(y.add_(x).names() == x.names());
  CHECK(y.rename_(None).copy_(x[0]).names() == Names{None, "C", "W"});
  CHECK_ERROR(neg_out(y, x), "the result has the names [N, C, W], but the destination has [None, C, W]");
  CHECK(neg_out(y.rename_(None), x).names() == x.names());
  CHECK(index_select_out(y.rename_(None), x, "N", arange(2)).names() == x.names());
  CHECK_ERROR(y[0] = ones({4}, {"C"}), "do not match");
  CHECK_ERROR(y.resize_({5}), "a tensor with names");
  CHECK(get_values(y) == get_values(x));
}

TEST_CASE("names can be changed, refined and aligned") {
  const Tensor x = make_images();
  CHECK(x.rename({{"N", "C"}, {"C", "N"}}).names() == Names{"C", "N", "W"});
  CHECK(x.rename({"...", "H"}).data_ptr() == x.data_ptr());
  CHECK(x.names() == Names{"N", "C", "W"});
  CHECK(x.rename({None, "..."}).refine_names({"B", "..."}).names() == Names{"B", "C", "W"});
  CHECK(x.align_to({"W", "H", "..."}).sizes() == Sizes{4, 1, 2, 3});
  CHECK(x.align_to({"...", "N"}).names() == Names{"C", "W", "N"});
  const Tensor scale = arange(3.F, Names{"C"});
  CHECK(equal(x * scale.align_as(x), x * arange(3.F).view({3, 1})));
  CHECK(align_tensors({scale, x})[0].sizes() == Sizes{1, 3, 1});
  CHECK(x.flatten({"C", "W"}, "F").unflatten("F", {4, -1}, {"A", "B"}).names() == Names{"N", "A", "B"});
  CHECK(x.flatten("N", "C", "F").sizes() == Sizes{6, 4});
  CHECK_ERROR(x.refine_names({"B", "..."}), "is already named 'N'");
  CHECK_ERROR(x.rename({{"H", "B"}}), "no dimension is named 'H'");
  CHECK_ERROR(x.align_to({"N", "C"}), "omits some of the dimensions [N, C, W]");
  CHECK_ERROR(zeros({2}).align_to({"N"}), "omits some");
  CHECK_ERROR(x.align_to({"N", "N", "..."}), "appears twice");
  CHECK_ERROR(x.flatten({"N", "W"}, "F"), "expected dims [N, W] to be consecutive");
  CHECK_ERROR(x.unflatten("W", {2, 2}, {"A"}), "got the names");
}
