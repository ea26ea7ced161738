// Streams are held at gates, so that no test depends on how fast anything runs. scripts/sanitize.sh runs
// these under ThreadSanitizer too.
#include <glassine/glassine.h>
#include <gtest/gtest.h>

#include <future>
#include <random>
#include <thread>

#include "runtime/process/affinity.h"
#include "runtime/stream/current.h"

namespace glassine::runtime {
namespace {

using Floats = std::vector<float>;

Ticket submit_to(const Stream& stream, std::function<void()> work) {
  const StreamCtx scope(stream);
  return stream::current->submit(std::move(work));
}

// The stream's later work waits until it is opened.
class Gate {
 public:
  explicit Gate(const Stream& stream) {
    const auto reached = std::make_shared<std::promise<void>>();
    submit_to(stream, [reached, opened = opened_.get_future().share()] {
      reached->set_value();
      opened.wait();
    });
    reached->get_future().wait();
  }
  void open() { opened_.set_value(); }

 private:
  std::promise<void> opened_;  // Its end opens the gate too.
};

template <class Body>
auto on(const Stream& stream, const Body& body) {
  const StreamCtx scope(stream);
  return body();
}

Tensor floats(const Floats& values) { return Tensor::from_vector(values, {std::ssize(values)}); }
Tensor pick(const Tensor& from, int64_t index) {
  return gather(from, Tensor::from_vector(std::vector{index}, {1}), 0);
}

TEST(Streams, TheCallerGoesOnAndAReadWaits) {
  const Stream stream;
  Gate gate(stream);
  const Tensor y = on(stream, [] { return floats({1, 2}) * 3.0 + 1.0; });
  EXPECT_FALSE(stream.query());
  EXPECT_EQ((floats({1, 2}) * 2.0).to_vector<float>(), (Floats{2, 4}));
  const std::jthread opener([&] { gate.open(); });
  EXPECT_EQ(y.to_vector<float>(), (Floats{4, 7}));
  EXPECT_TRUE(stream.query());
}

TEST(Streams, AWriteFollowsAnotherStreamsRead) {
  const Stream reader, writer;
  const Tensor x = floats({1, 2});
  Gate gate(reader);
  const Tensor before = on(reader, [&] { return x * 10.0; });
  on(writer, [&] { assign(x, 5.0); });
  const Tensor after = on(reader, [&] { return x * 10.0; });
  EXPECT_FALSE(writer.query());
  gate.open();
  EXPECT_EQ(before.to_vector<float>(), (Floats{10, 20}));
  EXPECT_EQ(after.to_vector<float>(), (Floats{50, 50}));
}

TEST(Streams, MemoryIsNotReusedWhileAStreamNeedsIt) {
  const Stream stream;
  const size_t at_first = memory_stats().allocated;
  Gate gate(stream);
  Tensor x = full({1000}, 2.0);
  Tensor total = on(stream, [&] { return sum(x); });
  x = {};
  for (int i = 0; i < 4; ++i) full({1000}, 7.0);
  gate.open();
  EXPECT_EQ(total.item<float>(), 2000);
  total = {};
  EXPECT_EQ(memory_stats().allocated, at_first);
}

TEST(Streams, EventsAndWaitsHoldBackLaterWorkOnly) {
  const Stream first, second, third;
  Event event;
  EXPECT_TRUE(event.query());
  Gate early(first);
  event.record(first);
  second.wait_event(event);
  third.wait_stream(first);
  default_stream().wait_event(event);
  std::promise<void> late;
  submit_to(first, [opened = late.get_future().share()] { opened.wait(); });
  for (const Stream& stream : {second, third, default_stream()}) EXPECT_FALSE(stream.query());
  EXPECT_FALSE(event.query());
  const std::jthread opener([&] { early.open(); });
  full({1}, 0.0);
  EXPECT_TRUE(event.query());
  second.synchronize();
  third.synchronize();
  EXPECT_FALSE(first.query());
  late.set_value();
  synchronize();
  EXPECT_TRUE(first.query());
}

TEST(Streams, TheMostUrgentGoesFirstWhenThreadsAreShort) {
  dispatch_threads_num(1);
  const Stream busy;
  const std::vector streams{Stream(2), Stream(-1), Stream(0)};
  std::vector<int> order;
  Gate gate(busy);
  for (const Stream& stream : streams) submit_to(stream, [&] { order.push_back(stream.priority()); });
  while (Queue::waiting_for_turns() < 3) std::this_thread::yield();
  gate.open();
  synchronize();
  dispatch_threads_num(5);
  EXPECT_EQ(order, (std::vector{-1, 0, 2}));
}

TEST(Streams, AFailureSurfacesOnceAndWhatFollowsItIsSkipped) {
  const Stream stream, other;
  Gate gate(stream);
  const Tensor bad = on(stream, [] { return pick(floats({1, 2}), 9); });
  const Tensor worse = on(other, [&] { return bad + 1.0; });
  const Tensor counter = floats({1});
  on(stream, [&] { assign(counter, 5.0); });
  const Tensor later = on(other, [&] { return counter + 1.0; });
  gate.open();
  try {
    stream.synchronize();
    ADD_FAILURE() << "no error";
  } catch (const Error& error) {
    EXPECT_EQ(error.kind(), ErrorKind::index);
  }
  stream.synchronize();
  EXPECT_THROW(other.synchronize(), Error);
  EXPECT_EQ(counter.item<float>(), 1);  // As if the exception had left the caller's block.
  EXPECT_THROW(later.item<float>(), Error);
  EXPECT_EQ(on(stream, [] { return pick(floats({1, 2}), 1); }).item<float>(), 2);
  EXPECT_THROW(bad.item<float>(), Error);
  EXPECT_THROW(worse.item<float>(), Error);
}

// Each thread deals a random program out to streams that all share, and runs it on the default stream too.
TEST(Streams, RandomProgramsGiveWhatTheDefaultStreamGives) {
  const std::vector streams{default_stream(), Stream(), Stream(1), Stream(-1)};
  const Tensor shared = full({16, 16}, 0.05);
  const auto run = [&](unsigned seed, bool uses_streams) {
    const auto step = jit([&](const Tensor& a, const Tensor& b) { return tanh(matmul(a, shared) + b); });
    std::mt19937 random(seed);
    Tensors values;
    for (int i = 0; i < 6; ++i) values.push_back(full({16, 16}, 0.1 * i));
    for (int i = 0; i < 400; ++i) {
      const size_t stream = random() % streams.size();
      const StreamCtx scope(streams[uses_streams ? stream : 0]);
      Tensor &a = values[random() % 6], &b = values[random() % 6], &c = values[random() % 6];
      switch (random() % 6) {
        case 0:
          c = sin(a + b);
          break;
        case 1:
          assign(c, a * 0.5 + 0.1);
          break;
        case 2:
          c = step(a, b);
          break;
        case 3:
          c = cos(matmul(a, b));
          break;
        case 4:
          c = b + sum(a).item<double>() / 256;
          break;
        default:
          assign(select(c, 0, 3), select(a, 1, 2) * 0.9);
      }
    }
    return concat(values, 0).to_vector<float>();
  };
  std::vector<std::jthread> threads;
  for (const unsigned seed : {1, 2, 3})
    threads.emplace_back([&, seed] { EXPECT_EQ(run(seed, true), run(seed, false)); });
}

TEST(Affinity, PositionsPointIntoTheList) {
  const std::vector<int> cpus{10, 11, 12, 13, 14, 15, 16, 17, 18, 19};
  EXPECT_EQ(plan_affinity(cpus, {{"main", {0, 1}}, {"runtime", {4}}, {"minddata", {10}}}),
            (CpusByModule{{"main", {10, 11}}, {"runtime", {14}}}));
  EXPECT_EQ(plan_affinity(cpus, {}), (CpusByModule{{"main", cpus}}));
  EXPECT_EQ(share_of(cpus, {2, 3}), (std::vector{16, 17, 18}));
  EXPECT_EQ(share_of({4, 5}, {3, 4}), (std::vector{5}));
}

}  // namespace
}  // namespace glassine::runtime
