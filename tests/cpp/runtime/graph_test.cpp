// Symbolic sizes, the arena and the allocator.
#include <gtest/gtest.h>

#include <cmath>

#include "runtime/graph/executable.h"
#include "runtime/graph/record.h"
#include "runtime/ops/op.h"
#include "runtime/passes/verifier.h"

namespace glassine::graph {
namespace {

ValueId call(Record& record, std::string_view name, const std::vector<ValueId>& inputs,
             const Attributes& attributes = {}) {
  return record.add_call(**std::ranges::find(all_ops(), name, &Op::name), inputs, attributes, 1);
}

ValueId input(Record& record, const Dims& shape, int32_t alias_class) {
  return record.add_input(DType::float32, false, SymbolicLayout::row_major(shape), alias_class);
}

std::byte* address(std::vector<float>& values) { return reinterpret_cast<std::byte*>(values.data()); }

TEST(Dim, EqualPolynomialsAreEqual) {
  const Dim a = Dim::symbol(0), b = Dim::symbol(1);
  EXPECT_EQ((a + b) * (a + b), a * a + b * a * 2 + b * b);
  EXPECT_EQ(a + 3 + a * -1, Dim(3));
  EXPECT_NE(a * b, a + b);
  EXPECT_EQ((a * b * 4 + 1).to_string(), "1 + 4*s0*s1");
  EXPECT_EQ((a * b * 4 + 1).evaluate(std::array<int64_t, 2>{5, 7}), 141);
}

TEST(Graph, OneProgramServesEverySize) {
  const Dim batch = Dim::symbol(0), length = Dim::symbol(1);
  Record record;
  const ValueId x = input(record, {batch, length, 3}, 0);
  const ValueId weight = input(record, {2, 3}, 1);
  const ValueId hidden = call(record, "relu", {call(record, "dense", {x, weight})});
  record.add_output(call(record, "mean", {call(record, "reshape", {hidden}, {batch * length, 2})}, {1, 0}));
  const Program program = schedule(record.lower());

  for (const std::array<int64_t, 2>& sizes : {std::array<int64_t, 2>{1, 1}, {4, 5}, {19, 1}, {33, 7}}) {
    const int64_t rows = sizes[0] * sizes[1];
    std::vector<float> values(rows * 3), weights{1, 2, 3, -1, 0, 1}, result(2);
    for (size_t i = 0; i < values.size(); ++i) values[i] = std::sin(static_cast<float>(i));
    Executable(program, sizes).run(std::array{address(values), address(weights), address(result)});
    for (int column = 0; column < 2; ++column) {
      double total = 0;
      for (int64_t row = 0; row < rows; ++row) {
        double dot = 0;
        for (int k = 0; k < 3; ++k) dot += values[row * 3 + k] * weights[column * 3 + k];
        total += std::max(dot, 0.0);
      }
      EXPECT_NEAR(result[column], total / static_cast<double>(rows), 1e-5);
    }
  }
}

TEST(Graph, ShapeRulesTellSymbolsApart) {
  Record record;
  call(record, "add", {input(record, {Dim::symbol(0)}, 0), input(record, {Dim::symbol(1)}, 1)});
  try {
    record.lower();
    FAIL();
  } catch (const Error& error) {
    EXPECT_STREQ(error.what(),
                 "add: argument 'other': got shape [s1], wanted a shape that broadcasts with [s0]");
  }
}

TEST(Graph, AChainOfProductsNeedsTwoBuffers) {
  Record record;
  const ValueId matrix = input(record, {16, 16}, 0);
  ValueId power = matrix;
  for (int i = 0; i < 10; ++i) power = call(record, "matmul", {power, matrix});
  record.add_output(power);
  const Executable executable(schedule(record.lower()));
  EXPECT_EQ(executable.launch_count(), 10);
  EXPECT_EQ(executable.arena_bytes(), 2 * 16 * 16 * 4);
}

TEST(Verifier, RejectsWhatAFaultyPassWouldLeave) {
  Record record;
  const ValueId matrix = input(record, {16, 16}, 0);
  const ValueId square = call(record, "matmul", {matrix, matrix});
  record.add_output(call(record, "matmul", {call(record, "matmul", {square, matrix}), square}));

  Graph graph = record.lower();
  verify(graph, "lower");
  graph.nodes.back().arguments[0] = static_cast<NodeId>(graph.nodes.size()) - 1;
  EXPECT_THROW(verify(graph, "cse"), Error);

  Program program = schedule(record.lower());
  ArenaPlan plan = plan_arena(program, {});
  verify(program, plan);
  std::ranges::fill(plan.offsets, 0);
  EXPECT_THROW(verify(program, plan), Error);

  verify(program, "fuse");
  std::swap(program.steps[0], program.steps[1]);
  EXPECT_THROW(verify(program, "fuse"), Error);
}

}  // namespace
}  // namespace glassine::graph
