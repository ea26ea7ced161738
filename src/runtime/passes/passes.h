// From a record to a program: the named passes, in their order.
#pragma once

#include <array>
#include <filesystem>

#include "runtime/graph/program.h"
#include "runtime/graph/record.h"

namespace glassine::graph {

enum class Pass : uint8_t { fold, simplify, cse, layout, dce, overlap, fuse, epilogue, reuse };
inline constexpr std::array<std::string_view, 9> kPassNames{
    "fold", "simplify", "cse", "layout", "dce", "overlap", "fuse", "epilogue", "reuse"};

using PassSet = uint32_t;
constexpr PassSet bit_of(Pass pass) { return 1U << static_cast<int>(pass); }
inline constexpr PassSet kAllPasses = (1U << kPassNames.size()) - 1;

// What each pass left, as text.
using Dumps = std::vector<std::pair<std::string_view, std::string>>;

// The verifier runs after each pass. Under Assumptions, it also makes those that every later stage needs.
Program compile_program(const Record& record, PassSet passes, Dumps* dumps = nullptr);

// Each of these keeps every result as it is, bit for bit.
Graph fold_constants(Graph graph);
Graph simplify(Graph graph);
Graph share_subexpressions(Graph graph);
Graph simplify_layouts(Graph graph);
Graph drop_dead_nodes(Graph graph);
Graph start_buckets_early(Graph graph);
// A product in parts may sum in another order.
void fuse_epilogues(Program& program);
void overwrite_dying_inputs(Program& program);

}  // namespace glassine::graph
