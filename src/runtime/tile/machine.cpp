// Threads are given the outermost work that has enough independent parts: the passes of a loop, else the
// tiles of a group, else the parts of each launch.
#include "runtime/tile/machine.h"

#include <array>
#include <atomic>
#include <cmath>
#include <ranges>

#include "base/fail.h"
#include "runtime/kernel/launch.h"
#include "runtime/process/threads.h"
#include "runtime/tile/survey.h"
#include "runtime/tile/tiles.h"

namespace glassine::tiles {
namespace {

// Of Cost::work: some microseconds.
constexpr double kGrain = 1 << 17;
// So that a thread can help another whose passes take longer.
constexpr int64_t kPiecesPerThread = 8;

int64_t pieces_for(int64_t count, int threads) { return std::min(count, kPiecesPerThread * threads); }

// Calls `work(take)` on each thread, where `take(body)` calls `body(first, end)` for each piece that the
// thread gets. A thread starts on a share of its own, which thus stays in its caches from call to call.
template <class Work>
void share_out(int threads, int64_t count, int64_t pieces, const Work& work) {
  struct alignas(memory::kAlignment) Share {
    std::atomic<int64_t> taken{0};
  };
  std::vector<Share> shares(threads);
  parallel_for_throwing(threads, [&](int thread) {
    work([&](const auto& body) {
      for (int turn = 0; turn < threads; ++turn) {
        const int owner = (thread + turn) % threads;
        for (;;) {
          const int64_t piece = start_of_piece(pieces, threads, owner) + shares[owner].taken.fetch_add(1);
          if (piece >= start_of_piece(pieces, threads, owner + 1)) break;
          body(start_of_piece(count, pieces, piece), start_of_piece(count, pieces, piece + 1));
        }
      }
    });
  });
}

// What a run's first surveys found, in order. Unless the program reads integers from tensors, every run with
// the same sizes finds the same.
using KnownSurveys = std::vector<std::optional<Survey>>;

class Interpreter {
 public:
  Interpreter(Frame frame, int threads, KnownSurveys* known = nullptr)
      : frame_(std::move(frame)), threads_(threads), temporaries_(frame_.buffers.size()), known_(known) {}

  void run_kernel() {
    frame_.walk(frame_.program->bodies.back(), [&](const Statement& statement) { run(statement); });
  }

 private:
  void run(const Statement& statement) {
    if (statement.action == Action::loop || statement.action == Action::parallel_loop)
      return run_loop(statement);
    if (statement.action == Action::block) {
      for (const Group& group : frame_.program->blocks[statement.subject]) run_group(group);
      return;
    }
    frame_.execute(statement);
    if (statement.action == Action::allocate) allocate(statement);
  }

  void allocate(const Statement& statement) {
    Buffer& buffer = frame_.buffers[statement.subject];
    const int64_t bytes =
        product(buffer.layout.shape) * item_size(frame_.program->buffers[statement.subject].dtype);
    try {
      buffer.data = temporaries_[statement.subject].at_least(bytes);
    } catch (const Error& error) {
      fail(error.kind(), fmt::format("{}: {}", statement.place, error.what()));
    }
  }

  void run_passes(const Statement& loop, const Passes& passes, int64_t first, int64_t end) {
    frame_.walk(loop, passes, first, end, [&](const Statement& statement) { run(statement); });
  }

  std::optional<Survey> next_survey(const Statement& loop, int64_t pieces) {
    constexpr size_t kMostKnown = 256;
    if (!known_ || surveys_ == kMostKnown) return survey_loop(frame_, loop, pieces);
    if (surveys_ == known_->size()) known_->push_back(survey_loop(frame_, loop, pieces));
    return (*known_)[surveys_++];
  }

  void run_loop(const Statement& loop) {
    const Passes passes = frame_.passes_of(loop);
    const int all_threads = threads_;
    int threads = static_cast<int>(std::min<int64_t>(threads_, passes.count));
    const int64_t pieces = pieces_for(passes.count, threads);
    if (threads > 1 && loop.action == Action::loop) {
      const std::optional<Survey> survey = next_survey(loop, pieces);
      const int deserved = survey ? threads_for(survey->cost.work(), kGrain) : 0;
      // Nothing inside so small a loop needs to be surveyed again.
      if (deserved == 1) threads_ = 1;
      // With fewer passes than threads, the work inside may spread further.
      threads = survey && survey->is_independent && deserved <= threads ? deserved : 1;
    }
    if (threads <= 1) {
      run_passes(loop, passes, 0, passes.count);
      threads_ = all_threads;
      return;
    }
    share_out(threads, passes.count, pieces, [&](const auto& take) {
      Interpreter own(frame_, 1);
      take([&](int64_t first, int64_t end) { own.run_passes(loop, passes, first, end); });
    });
  }

  void run_group(const Group& group) {
    const Tiles tiles(group, frame_);
    const int64_t most = std::min<int64_t>(threads_, tiles.count());
    const int threads =
        most <= 1 ? 1 : std::min(static_cast<int>(most), threads_for(frame_.cost_of(group).work(), kGrain));
    if (threads == 1) return tiles.run(0, tiles.count(), arena_, threads_ > 1 && tiles.count() == 1);
    share_out(threads, tiles.count(), pieces_for(tiles.count(), threads), [&](const auto& take) {
      Scratch arena;
      take([&](int64_t first, int64_t end) { tiles.run(first, end, arena, false); });
    });
  }

  Frame frame_;
  int threads_;  // That it may use.
  Scratch arena_;
  std::vector<Scratch> temporaries_;  // By buffer.
  KnownSurveys* known_;
  size_t surveys_ = 0;
};

class BoundProgram final : public kernel::Routine {
 public:
  BoundProgram(const Program& program, kernel::Arrays operands)
      : start_(first_frame(program, operands)), threads_(threads_for(INFINITY, kGrain)) {
    for (int32_t i = 0; i < program.parameter_count; ++i) {
      if (!program.buffers[i].is_written) continue;
      const size_t result = program.parameter_count + outputs_.size();
      start_.buffers[i].layout = operands[result].layout;
      outputs_.push_back({i, result, operands[i]});
    }
    cost_ = survey_kernel(start_);
    for (const Path& path : program.bodies | std::views::join) {
      for (const auto* statements : {&path.prelude, &path.statements})
        reads_integers_ |= std::ranges::count(*statements, Action::element, &Statement::action) > 0;
    }
  }

  void run(kernel::Addresses addresses) const override {
    Frame frame = start_;
    for (int32_t i = 0; i < frame.program->parameter_count; ++i) frame.buffers[i].data = addresses[i];
    for (const auto& [parameter, result, array] : outputs_) {
      frame.buffers[parameter].data = addresses[result];
      if (addresses[result] == addresses[parameter]) continue;
      kernel::packing_launch(array.dtype, array.layout.shape, array.layout.strides)
          .run(std::array{addresses[parameter], addresses[result]});
    }
    Interpreter(std::move(frame), threads_, reads_integers_ ? nullptr : &surveys_).run_kernel();
  }
  int threads() const override { return cost_ ? threads_for(cost_->work(), kGrain) : threads_; }
  int64_t flops() const override { return cost_ ? as_count(cost_->flops) : 0; }

 private:
  struct Output {
    int32_t parameter;
    size_t result;
    kernel::Array array;
  };

  Frame start_;
  int threads_;
  std::vector<Output> outputs_;
  std::optional<Frame::Cost> cost_;  // Unless it depends on the tensors' elements.
  bool reads_integers_ = false;
  mutable KnownSurveys surveys_;
};

}  // namespace

std::unique_ptr<const kernel::Routine> bind_program(const Program& program, kernel::Arrays operands) {
  return std::make_unique<BoundProgram>(program, operands);
}

}  // namespace glassine::tiles
