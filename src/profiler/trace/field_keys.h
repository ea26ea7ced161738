// The names of the fields among a trace event's arguments.
#pragma once

#include <array>
#include <string_view>

#include "profiler/trace/details.h"

namespace glassine::profiler {

struct FieldKey {
  std::string_view key;
  Field field;
};

// A field's first key is the one that we write.
constexpr auto kFieldKeys = std::to_array<FieldKey>({
    {"OP Type", Field::op_type},
    {"type", Field::op_type},
    {"op", Field::op_type},
    {"Accelerator Core", Field::core},
    {"Task Type", Field::task_type},
    {"Model Id", Field::model},
    {"Task Id", Field::task},
    {"OP State", Field::state},
    {"Block Dim", Field::blocks},
    {"Mix Block Dim", Field::mix_blocks},
    {"HF32 Eligible", Field::hf32},
    {"Subtask Id", Field::context},
    {"Input Dims", Field::input_shapes},
    {"Input dims", Field::input_shapes},
    {"Input type", Field::input_dtypes},
    {"Input Formats", Field::input_formats},
    {"Output Dims", Field::output_shapes},
    {"Output type", Field::output_dtypes},
    {"Output Formats", Field::output_formats},
    {"Concrete Inputs", Field::constants},
    {"FLOPs", Field::flops},
    {"flops", Field::flops},
    {"Bytes", Field::bytes},
    {"bytes", Field::bytes},
    {"size(Byte)", Field::bytes},
    {"grid", Field::grid},
    {"block", Field::block},
    {"Call stack", Field::stack},
    {"fullname", Field::node},
    {"name", Field::node},
    {"hlo_op", Field::hlo_op},
    {"step_num", Field::step},
    {"Iteration ID", Field::step},
    {"level", Field::level},
    {"Cell Path", Field::cell},
    {"Source Line", Field::source},
    {"Operators", Field::ops},
    {"Forward Operator", Field::forward_op},
    {"Reason", Field::reason},
    {"Marker Domain", Field::domain},
    {"Roofline Time(ns)", Field::roofline},
    {"Roofline Bound", Field::bound},
    {"Collective name", Field::collective},
    {"Process Group Name", Field::group},
    {"Group size", Field::group_size},
    {"In msg nelems", Field::elements},
    {"count", Field::elements},
    {"Out msg nelems", Field::output_elements},
    {"dtype", Field::dtype},
    {"data_type", Field::dtype},
    {"transport type", Field::transport},
    {"link type", Field::link},
    {"src rank", Field::source_rank},
    {"dst rank", Field::target_rank},
});

// A kernel's hardware counts differ from call to call, so they are arguments and not fields.
constexpr std::string_view kCycles = "Cycles", kInstructions = "Instructions", kCacheMisses = "Cache Misses",
                           kCacheReferences = "Cache References";

}  // namespace glassine::profiler
