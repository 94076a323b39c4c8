// Losses compared with their formulas. test/parity compares every option with PyTorch.
#include <catch2/catch_approx.hpp>

#include "support/layers.hpp"

using namespace tensor;
using namespace support;
using Catch::Approx;

TEST_CASE("losses support reductions, weights and expression operands") {
  const Tensor x = tensor::tensor({1.F, 5.F}), y = tensor::tensor({1.5F, 2.F}), weight = tensor::tensor({1.F, 3.F});
  CHECK(get_values(mse_loss(x, y, Reduction::None)) == Floats{0.25, 9});
  CHECK(mse_loss(x * 2, y, Reduction::Sum).item() == 64.25);
  CHECK(l1_loss(x, y, Reduction::Mean, weight).item() == 9.5 / 4);
  CHECK(get_values(huber_loss(x, y, Reduction::None, 2)) == Floats{0.125, 4});
  CHECK_ERROR(mse_loss(x, y, Reduction::BatchMean), "valid only for kl_div");
}

TEST_CASE("losses stay accurate for extreme logits") {
  const Tensor losses =
      binary_cross_entropy_with_logits(tensor::tensor({-30.F, 200.F}), zeros({2}), {}, Reduction::None);
  CHECK(losses(0) == Approx(std::exp(-30.0)).epsilon(1e-6));
  CHECK(losses(1) == 200);
  CHECK(cross_entropy(tensor::tensor({{1e6F, 1e6F - 1}}), tensor::tensor({0})).item() ==
        Approx(std::log1p(std::exp(-1.0))).epsilon(1e-6));
}

TEST_CASE("cross_entropy applies weight, ignore_index and label_smoothing") {
  const Tensor p = tensor::tensor({{0.2F, 0.8F}, {0.5F, 0.5F}, {0.9F, 0.1F}});
  const Tensor classes = tensor::tensor({1, -100, 0});
  CHECK(cross_entropy(log(p), classes, tensor::tensor({1.F, 3.F})).item() ==
        Approx(-(3 * std::log(0.8) + std::log(0.9)) / 4));
  CHECK(cross_entropy(log(p), classes, {}, -100, Reduction::Sum, 0.5).item() ==
        Approx(-0.75 * std::log(0.8 * 0.9) - 0.25 * std::log(0.2 * 0.1)));
  CHECK_ERROR(cross_entropy(p, classes + 1), "cross_entropy: index 2 is out of range");
  CHECK_ERROR(cross_entropy(p, classes - 1), "cross_entropy: index -101 is out of range");
  CHECK(multilabel_margin_loss(tensor::tensor({0.1F, 0.2F, 0.4F, 0.8F}), tensor::tensor({3, 0, -1, 1})).item() ==
        Approx(0.85));
}

TEST_CASE("ctc_loss sums the probabilities of all alignments that collapse to the labels") {
  const Tensor log_p = log_softmax(randn({6, 3}, Generator(1)), 1);
  for (const Sizes& labels : {Sizes{}, Sizes{2}, Sizes{1, 1}, Sizes{1, 2, 2, 1}, Sizes{1, 1, 1, 1}}) {
    double total = 0;
    for_each_index(Sizes(6, 3), [&](const Sizes& path) {
      Sizes collapsed;
      std::ranges::unique_copy(path, std::back_inserter(collapsed));
      std::erase(collapsed, 0);
      double probability = 1;
      for (std::size_t t = 0; t < path.size(); ++t) probability *= std::exp(static_cast<double>(log_p(t, path[t])));
      total += collapsed == labels ? probability : 0;
    });
    const Tensor targets = from_blob(labels.data(), {labels.size()});
    CHECK(std::exp(-ctc_loss(log_p, targets, {6}, {labels.size()}, 0, Reduction::Sum).item()) == Approx(total));
  }
  CHECK_ERROR(ctc_loss(log_p, tensor::tensor({3}), {6}, {1}), "ctc_loss: index 3 is out of range");
  CHECK_ERROR(ctc_loss(log_p, tensor::tensor({1}), {7}, {1}), "expected input_lengths[0] in [0, 6], got 7");
}
