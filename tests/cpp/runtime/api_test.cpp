// The C++ API, through the public headers alone.
#include <glassine/glassine.h>
#include <gtest/gtest.h>

#include <thread>

namespace glassine {
namespace {

using Floats = std::vector<float>;

TEST(Api, ArithmeticViewsAndWrites) {
  const Tensor x = Tensor::from_vector(Floats{1, 2, 3, 4, 5, 6}, {2, 3});
  mul_(select(x, 1, 0), 10);
  EXPECT_EQ(swapaxes(x - 1, 0, 1).to_vector<float>(), (Floats{9, 39, 1, 4, 2, 5}));
  EXPECT_EQ(sum(x, {1}).to_vector<int>(), (std::vector{15, 51}));
  EXPECT_EQ(max(x, 1).indices.to_vector<int>(), (std::vector{0, 0}));
}

TEST(Api, ErrorsCarryTheirKind) {
  try {
    matmul(zeros({32, 64}), zeros({48, 10}));
    FAIL();
  } catch (const Error& error) {
    EXPECT_EQ(error.kind(), ErrorKind::value);
    EXPECT_STREQ(error.what(),
                 "matmul: argument 'other': got shape [48, 10], wanted 64 rows, one per column of the "
                 "input's [32, 64]");
  }
  EXPECT_THROW(exp(Tensor()), Error);
  EXPECT_THROW(Tensor().shape(), Error);
  EXPECT_THROW(Tensor::from_vector(Floats{1}, {2}), Error);
}

TEST(Api, GradientsByPositionAndWeight) {
  Tensor w = full({}, 3.0);
  w.set_requires_grad(true);
  const ValueAndGrad result =
      value_and_grad([&](const Tensors& in) { return Tensors{w * square(in[0]), in[0] + 1}; },
                     {full({}, 2.0)}, {.positions = {0}, .weights = {w}, .has_aux = true});
  EXPECT_EQ(result.values[1].item<float>(), 3);
  EXPECT_EQ(result.input_grads[0].item<float>(), 12);
  EXPECT_EQ(result.weight_grads[0].item<float>(), 4);
}

TEST(Api, CellsNameTheirParametersOnce) {
  const auto layer = std::make_shared<nn::Dense>(2, 2);
  const auto named = nn::SequentialCell{std::make_shared<nn::ReLU>(), layer, layer}.parameters_and_names();
  ASSERT_EQ(named.size(), 2);
  EXPECT_EQ(named[0].name, "1.weight");
  EXPECT_EQ(named[1].name, "1.bias");
}

// With no interpreter's lock between them, they meet in the shared weights' storage and history.
TEST(Api, ThreadsDifferentiateOneModelAtOnce) {
  const nn::SequentialCell net{std::make_shared<nn::Dense>(30, 40), std::make_shared<nn::ReLU>(),
                               std::make_shared<nn::Dense>(40, 3)};
  const Tensor x = rand({16, 30});
  const Tensors weights = net.trainable_params();
  const auto gradient = jit([&] {
    return value_and_grad([&] { return cross_entropy(net(x), zeros({16}, DType::int32)); }, weights)
        .weight_grads[0];
  });
  const Floats expected = gradient().to_vector<float>();
  std::atomic<int> wrong = 0;
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int i = 0; i < 300; ++i) wrong += gradient().to_vector<float>() != expected;
    });
  }
  threads.clear();
  EXPECT_EQ(wrong, 0);
}

}  // namespace
}  // namespace glassine
