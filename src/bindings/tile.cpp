// The programs that glassine.tile traces. Not part of the API.
#include <array>

#include "bindings/callbacks.h"
#include "runtime/tile/kernel.h"
#include "runtime/tile/tiling.h"

namespace glassine::python {
namespace {

using tiles::Node;

struct TileKernel {
  const tiles::Kernel* kernel;
};

template <class T>
T field(nb::handle object, const char* name) {
  return nb::cast<T>(object.attr(name));
}

template <class Enum, size_t count>
Enum one_of(const std::array<std::string_view, count>& names, const std::string& name) {
  const auto found = std::ranges::find(names, name);
  GLASSINE_ASSERT(found != names.end());
  return static_cast<Enum>(found - names.begin());
}

const Op& op_named(std::string_view name) {
  const Op* op = tiles::find_op(name);
  GLASSINE_ASSERT(op != nullptr);
  return *op;
}

std::vector<tiles::Statement> to_statements(nb::handle items) {
  constexpr auto kActions = std::to_array<std::string_view>(
      {"add", "multiply", "floor_divide", "modulo", "minimum", "maximum", "less", "equal", "element",
       "valid_size", "set_valid", "allocate", "alias", "check", "guard", "loop", "parallel_loop", "block"});
  std::vector<tiles::Statement> statements;
  for (const nb::handle item : items) {
    statements.push_back({one_of<tiles::Action>(kActions, field<std::string>(item, "action")),
                          field<tiles::Slots>(item, "slots"), field<int32_t>(item, "subject"),
                          field<std::string>(item, "place"), field<std::string>(item, "message")});
  }
  return statements;
}

// `item` is a node, and then the places of its operands in the block.
Node to_node(nb::handle item) {
  constexpr auto kKinds = std::to_array<std::string_view>({"window", "number", "call", "store"});
  const nb::object given = item[0];
  Node node{.kind = one_of<Node::Kind>(kKinds, field<std::string>(given, "kind")),
            .dtype = field<DType>(given, "dtype"),
            .shape = field<tiles::Slots>(given, "shape"),
            .slots = field<tiles::Slots>(given, "slots"),
            .buffer = field<int32_t>(given, "buffer"),
            .axes = field<tiles::Slots>(given, "axes"),
            .tile = field<std::vector<int64_t>>(given, "tile"),
            .is_product = field<bool>(given, "is_product"),
            .place = field<std::string>(given, "place")};
  if (node.kind >= Node::Kind::call) node.op = &op_named(field<std::string>(given, "op"));
  for (const nb::handle axes : given.attr("operand_axes"))
    node.operands.push_back(
        {nb::cast<int32_t>(item[node.operands.size() + 1]), nb::cast<tiles::Slots>(axes)});
  return node;
}

TileKernel make_kernel(const std::string& name, std::vector<std::string> parameters,
                       std::vector<int64_t> slots, nb::handle buffers, nb::handle bodies, nb::handle blocks) {
  tiles::Program program{.slots = std::move(slots)};
  for (const nb::handle buffer : buffers)
    program.buffers.push_back({field<DType>(buffer, "dtype"), field<int32_t>(buffer, "memory")});
  for (const nb::handle paths : bodies) {
    tiles::Body& body = program.bodies.emplace_back();
    for (const nb::handle path : paths) body.push_back({to_statements(path[0]), to_statements(path[1])});
  }
  for (const nb::handle items : blocks) {
    std::vector<Node> nodes;
    for (const nb::handle item : items) nodes.push_back(to_node(item));
    program.blocks.push_back(tiles::split_into_groups(nodes, program.buffers));
  }
  return {&tiles::make_kernel(name, std::move(parameters), std::move(program))};
}

void call_kernel(const TileKernel& self, const Tensors& arguments, nb::handle gradient) {
  tiles::call(*self.kernel, arguments, [&]() -> CustomGradient {
    return [held = Held(gradient)](const Tensors& inputs, const Tensors& results, const Tensors& grads) {
      return tensors_in(nb::tuple(held.get()(tuple_of(inputs), tuple_of(results), tuple_of(grads))));
    };
  });
}

// For each store, its place and its tile, with None for an axis that is not cut.
nb::list tiles_of(const TileKernel& self) {
  nb::list writes;
  for (const std::vector<tiles::Group>& block : tiles::program_of(*self.kernel).blocks) {
    for (const tiles::Group& group : block) {
      for (const Node& node : group.nodes) {
        if (node.kind != Node::Kind::store) continue;
        nb::list shape;
        for (const int32_t size : node.shape) {
          const int32_t cut = group.sizes[size].cut;
          shape.append(cut == tiles::Group::kUncut ? nb::none() : nb::cast(group.tile[cut]));
        }
        writes.append(nb::make_tuple(node.place, nb::tuple(shape)));
      }
    }
  }
  return writes;
}

}  // namespace

void bind_tile(nb::module_& module) {
  nb::class_<TileKernel>(module, "TileKernel")
      .def_static("make", make_kernel)
      .def("call", call_kernel)
      .def(
          "written",
          [](const TileKernel& self) {
            const tiles::Program& program = tiles::program_of(*self.kernel);
            nb::list written;
            for (int32_t i = 0; i < program.parameter_count; ++i)
              written.append(program.buffers[i].is_written);
            return written;
          },
          nb::sig("def written(self) -> list[bool]"))
      .def("tiles", tiles_of, nb::sig("def tiles(self) -> list[tuple[str, tuple[int | None, ...]]]"))
      .def_static("result_dtype", [](std::string_view op, const std::vector<DType>& dtypes,
                                     const std::vector<int64_t>& ranks, const Shape& attributes) {
        return tiles::result_dtype(op_named(op), dtypes, ranks, attributes);
      });
}

}  // namespace glassine::python
