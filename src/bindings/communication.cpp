#include "glassine/communication.h"

#include "bindings/bindings.h"
#include "runtime/tensor/tensor_impl.h"

namespace glassine::python {

void bind_communication(nb::module_& module) {
  namespace c = communication;
  nb::enum_<c::ReduceOp>(module, "Reduction")
      .value("sum", c::ReduceOp::sum)
      .value("prod", c::ReduceOp::prod)
      .value("max", c::ReduceOp::max)
      .value("min", c::ReduceOp::min)
      .value("avg", c::ReduceOp::avg);
  struct Job {};
  nb::class_<Job>(module, "Job")
      .def_static("init", c::init)
      .def_static("release", c::release)
      .def_static("is_initialized", c::is_initialized)
      .def_static("set_timeout", c::set_timeout)
      .def_static("rank", c::get_rank)
      .def_static("size", c::get_group_size)
      .def_static("local_rank", c::get_local_rank)
      .def_static("local_size", c::get_local_rank_size)
      .def_static("ranks", c::get_process_group_ranks)
      .def_static("create_group", c::create_group)
      .def_static("destroy_group", c::destroy_group)
      .def_static("all_reduce", c::all_reduce)
      .def_static("reduce", c::reduce)
      .def_static("broadcast", c::broadcast)
      .def_static("all_gather", c::all_gather)
      .def_static("reduce_scatter", c::reduce_scatter)
      .def_static("gather", c::gather)
      .def_static("scatter", c::scatter)
      .def_static("all_to_all", c::all_to_all)
      .def_static("barrier", c::barrier)
      .def_static("send", c::send)
      .def_static("count_messages", c::detail::count_messages)
      .def_static("wait_for", [](const Tensor& result) { result.impl().storage->prepare_read(); })
      .def_static(
          "receive",
          [](const Shape& shape, DTypeLike dtype, int peer, int tag, std::string_view group,
             const std::optional<Tensor>& anchor) {
            return c::receive(shape, dtype.get("receive"), peer, tag, group, anchor.value_or(Tensor()));
          },
          "shape"_a, "dtype"_a, "peer"_a, "tag"_a, "group"_a, "anchor"_a.none())
      .def_static("reduce_gradients",
                  [](const Tensors& gradients, double divisor, int64_t bucket_bytes, std::string group) {
                    return c::reduce_gradients(gradients, {divisor, bucket_bytes, std::move(group)});
                  });
  nb::class_<c::AdaSum>(module, "AdaSum")
      .def(nb::init<int>())
      .def("merge", &c::AdaSum::merge)
      .def_prop_ro("server", &c::AdaSum::server);
}

}  // namespace glassine::python
