// The records of the four kinds of view, and of writing through them.
#include "runtime/ops/view.h"

#include "glassine/autograd.h"
#include "runtime/graph/trace.h"
#include "runtime/ops/family.h"
#include "runtime/ops/observer.h"

namespace glassine::ops {
namespace {

// Each view is its kind, the number of its attributes, and those.
void append(Attributes& encoded, const View& view) {
  encoded.push_back(static_cast<int64_t>(view.kind));
  encoded.push_back(std::ssize(view.attributes));
  encoded.append(view.attributes.begin(), view.attributes.end());
}

std::vector<View> decode(const Attributes& encoded) {
  std::vector<View> views;
  for (const Dim* word = encoded.begin(); word != encoded.end(); word += 2 + word[1].value()) {
    views.push_back({static_cast<ViewKind>(word[0].value()), {word + 2, word + 2 + word[1].value()}});
  }
  return views;
}

// A view in a graph keeps the ops on its two sides from fusing, so a permutation and its inverse leave none.
bool undoes_last_step(const View& view, const TensorImpl& source) {
  return view.kind == ViewKind::permute && source.base.defined() && source.view != source.base.impl().view &&
         source.view->view.kind == ViewKind::permute &&
         source.view->view.attributes == inverse_permutation(view.attributes);
}

template <ViewKind kind>
constexpr Op view_record(std::string_view name, void (*gradient)(Backward&), std::string_view samples) {
  return {
      .name = name,
      .arguments = kInput,
      .view = kind,
      .infer = [](const Call& c) -> Specs {
        return {{shape_after({kind, c.attributes}, c.inputs[0].shape), c.inputs[0].dtype}};
      },
      .lower = [](const Lowering& l) -> Values { return {view(l.values[0], {kind, l.attributes})}; },
      .gradient = gradient,
      .takes = Takes::anything,
      .samples = samples,
  };
}

constexpr Op kReshape = view_record<ViewKind::reshape>(
    "reshape", [](Backward& b) { b.set(0, reshape(b.grad(), b.input_shape(0))); },
    "3x4x5|12 5; 3x4x5|2 30; 37|1 37 1; -|1; 0x4|2 0");

constexpr Op kPermute = view_record<ViewKind::permute>(
    "permute",
    [](Backward& b) {
      b.set(0, make_view(b.grad(), {ViewKind::permute, inverse_permutation(b.attributes())}));
    },
    "5x37|1 0; 3x4x5|2 0 1; 0x4|1 0");

constexpr Op kSlice = view_record<ViewKind::slice>(
    "slice",
    [](Backward& b) {
      Attributes chain;
      append(chain, {ViewKind::slice, b.attributes()});
      b.set(0, call(kUpdateView, {zeros(b.input_shape(0), b.grad().dtype()), b.grad()}, chain));
    },
    "5x37|1 2 19 1; 5x37|0 1 2 2; 37|0 36 12 -3; 5x37|0 0 0 1");

constexpr Op kBroadcast = view_record<ViewKind::broadcast>(
    "broadcast_to", [](Backward& b) { b.set(0, b.grad()); }, "37|3 37; 3x1|2 3 19; -|5; 1x4|0 4");

}  // namespace

constexpr Op kUpdateView{
    .name = "update_view",
    .arguments = {{{"base"}, {"value"}}},
    .infer = like_input,
    .lower = [](const Lowering& l) -> Values {
      return {update(l.values[0], decode(l.attributes), l.values[1])};
    },
    .gradient =
        [](Backward& b) {
          Tensor part = b.grad();
          for (const View& view : decode(b.attributes())) part = make_view(part, view);
          b.set(1, part);
          if (b.needs(0)) b.set(0, call(kUpdateView, {b.grad(), zeros({}, part.dtype())}, b.attributes()));
        },
    .takes = Takes::anything,
    .samples =
        "5x37 5x19|2 4 1 2 19 1; 5x37 -|2 4 0 1 2 2; 4x6 2x4|1 2 1 0 2 4 0 1 2 3; 4x6 7|0 1 24 2 4 0 3 7 2; "
        "5x4 0x4|2 4 0 0 0 1",
};

Attributes encode(const ViewChain& chain) {
  Attributes encoded;
  for (const ViewStep* step : chain) append(encoded, step->view);
  return encoded;
}

Attributes encode(std::span<const View> views) {
  Attributes encoded;
  for (const View& view : views) append(encoded, view);
  return encoded;
}

bool is_channels_last(const Tensor& tensor) {
  const Layout& layout = tensor.impl().layout;
  // An observer is shown tensors as the program sees them.
  return layout.shape.size() == 4 && layout.strides[1] == 1 && layout.shape[1] > 1 && tensor.impl().view &&
         layout.strides[3] == layout.shape[1] && !is_observed();
}

Tensor channels_last(const Tensor& tensor) { return movedim(tensor, 1, -1); }
Tensor channels_first(const Tensor& tensor) { return movedim(tensor, -1, 1); }

Family view_family() {
  static constexpr std::array family{&kReshape, &kPermute, &kSlice, &kBroadcast, &kUpdateView};
  return family;
}

const Op& view_op(ViewKind kind) { return *view_family()[static_cast<size_t>(kind)]; }

Tensor make_view(const Tensor& input, const View& view) {
  const TensorImpl& source = input.impl();
  std::optional<Layout> layout = source.layout.after(view);
  if (!layout) return make_view(clone(input), view);
  // A compiled function's slice may be whole at one size and not at the next, and one graph should serve
  // both.
  const bool changes_nothing = view.kind != ViewKind::permute && *layout == source.layout &&
                               !(view.kind == ViewKind::slice && graph::Trace::generalises());
  auto result = Ref<TensorImpl>::make(source.storage, *layout, source.dtype);
  if (undoes_last_step(view, source)) {
    result->view = source.view->previous;
  } else {
    result->view =
        changes_nothing ? source.view : Ref<ViewStep>::make(source.view, view, source.layout.shape);
  }
  if (is_grad_enabled() || !input.requires_grad()) result->base = source.base.defined() ? source.base : input;
  return Tensor(std::move(result));
}

}  // namespace glassine::ops
