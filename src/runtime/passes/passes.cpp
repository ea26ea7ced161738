#include "runtime/passes/passes.h"

#include "runtime/passes/listing.h"
#include "runtime/passes/verifier.h"

namespace glassine::graph {

Program compile_program(const Record& record, PassSet passes, Dumps* dumps) {
  const auto is_on = [&](Pass pass) { return (passes & bit_of(pass)) != 0; };
  const auto name_of = [](Pass pass) { return kPassNames[static_cast<size_t>(pass)]; };
  const auto finish = [&](std::string_view stage, const auto& result) {
    if (dumps) dumps->emplace_back(stage, listing(result));
    verify(result, stage);
  };

  Graph graph = record.lower();
  finish("lower", graph);
  constexpr std::array<std::pair<Pass, Graph (*)(Graph)>, 5> kRewrites{{{Pass::fold, fold_constants},
                                                                        {Pass::simplify, simplify},
                                                                        {Pass::cse, share_subexpressions},
                                                                        {Pass::layout, simplify_layouts},
                                                                        {Pass::dce, drop_dead_nodes}}};
  for (const auto& [pass, rewrite] : kRewrites) {
    if (!is_on(pass)) continue;
    graph = rewrite(std::move(graph));
    finish(name_of(pass), graph);
  }
  if (is_on(Pass::overlap) && std::ranges::any_of(graph.nodes, &Node::communicates)) {
    graph = start_buckets_early(std::move(graph));
    finish(name_of(Pass::overlap), graph);
  }

  Program program = schedule(graph, {.fuses_ops = is_on(Pass::fuse), .keeps_dead = !is_on(Pass::dce)});
  finish(is_on(Pass::fuse) ? name_of(Pass::fuse) : "schedule", program);
  if (is_on(Pass::epilogue)) {
    fuse_epilogues(program);
    finish(name_of(Pass::epilogue), program);
  }
  program.reuses_buffers = is_on(Pass::reuse);  // The arena is planned once the sizes are known.
  if (program.reuses_buffers) overwrite_dying_inputs(program);
  return program;
}

}  // namespace glassine::graph
