#include "glassine/onnx.h"

#include <gtest/gtest.h>

#include "glassine/autograd.h"
#include "glassine/random.h"

namespace glassine {
namespace {

TEST(Onnx, TheKeptFileRunsWithoutItsSource) {
  const onnx::Graph graph(GLASSINE_TEST_DATA "/graph_v1.onnx");
  EXPECT_EQ(graph.metadata().at("version"), "1");
  EXPECT_EQ(graph({ones({1, 1, 3, 3})})[0].to_vector<float>(),
            (std::vector<float>{4, 6, 4, 6, 9, 6, 4, 6, 4}));
  EXPECT_THROW(graph({ones({1, 1, 4, 4})}), Error);
}

TEST(Onnx, ACellKeepsItsResultsAndGradientsAtAnotherBatch) {
  const std::filesystem::path path = testing::TempDir() + std::to_string(getpid()) + ".onnx";
  const nn::SequentialCell net{std::make_shared<nn::Flatten>(), std::make_shared<nn::Dense>(6, 2),
                               std::make_shared<nn::ReLU>()};
  onnx::save(path, net, {"x", DType::float32, {"batch", 2, 3}});
  onnx::Document document(path);
  document.metadata["owner"] = "tests";
  document.save(path);
  const onnx::Graph graph(path);
  std::filesystem::remove(path);
  EXPECT_EQ(graph.metadata().at("owner"), "tests");
  EXPECT_EQ(graph.outputs()[0].sizes[0].name, "batch");

  const nn::GraphCell loaded(graph);
  EXPECT_EQ(loaded.parameters_and_names()[0].name, "1.weight");
  const Tensor x = randn({11, 2, 3});
  const auto gradient = [&](const nn::Cell& cell) {
    return value_and_grad([&] { return sum(cell(x)); }, cell.trainable_params()).weight_grads[0];
  };
  EXPECT_LT(amax(abs(loaded(x) - net(x))).item<float>(), 1e-6);
  EXPECT_LT(amax(abs(gradient(loaded) - gradient(net))).item<float>(), 1e-5);
}

}  // namespace
}  // namespace glassine
