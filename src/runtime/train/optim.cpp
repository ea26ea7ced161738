#include "glassine/optim.h"

#include <cmath>
#include <unordered_set>

#include "base/fail.h"
#include "runtime/ops/compose.h"
#include "runtime/ops/optimizer.h"

namespace glassine::optim {
namespace {

// Rejects NaN too.
void check_setting(std::string_view optimizer, std::string_view name, double value, double below = INFINITY) {
  if (value >= 0 && value < below) return;
  fail({optimizer, name, fmt::format("{}", value),
        std::isinf(below) ? "a finite number, 0 or more"
                          : fmt::format("a number from 0 up to, but not, {}", below)});
}

using ops::number;

// The settings that every optimizer has.
template <class Options>
void check_decay_and_scale(std::string_view optimizer, const Options& options, size_t parameters) {
  check_setting(optimizer, "weight_decay", options.weight_decay);
  check_setting(optimizer, "loss_scale", options.loss_scale);
  if (options.loss_scale == 0) fail({optimizer, "loss_scale", "0", "a number above 0"});
  for (const size_t position : options.undecayed) {
    if (position >= parameters)
      fail({optimizer, "undecayed", std::to_string(position), "the position of a parameter"});
  }
}

Tensor decay_of(const std::vector<size_t>& undecayed, size_t parameter, const Tensor& decay) {
  return std::ranges::count(undecayed, parameter) != 0 ? number(0) : decay;
}

// A model in blocks repeats its parameters' shapes too, so each update is then a graph that many share.
void update_one(const Op& op, Inputs inputs, std::span<const int> destinations,
                const Attributes& attributes = {}) {
  if (graph::Trace::current()->has_blocks()) graph::Trace::cut();
  ops::call_in_place(op, inputs, destinations, attributes);
}

int64_t flags_of(AdamFormula formula) {
  constexpr int kMindSpore = ops::kDecaysGradient | ops::kAddsEpsFirst;
  return std::array<int, 5>{0, ops::kDecaysGradient, kMindSpore, kMindSpore | ops::kLooksAhead,
                            ops::kStaysBiased}[static_cast<size_t>(formula)];
}

}  // namespace

Optimizer::Optimizer(std::string_view name, std::string_view rate_name, Tensors parameters,
                     double learning_rate)
    : name_(name), rate_name_(rate_name), parameters_(std::move(parameters)) {
  set_learning_rate(learning_rate);
  if (parameters_.empty()) fail({name_, "params", "none", "at least one parameter"});
  std::unordered_set<const TensorImpl*> seen;
  for (size_t i = 0; i < parameters_.size(); ++i) {
    const Tensor& parameter = parameters_[i];
    if (!is_floating(parameter.dtype())) {
      fail({name_, "params", fmt::format("{} at position {}", describe(parameter), i),
            "floating-point parameters", ErrorKind::type});
    }
    if (!seen.insert(&parameter.impl()).second)
      fail({name_, "params", fmt::format("a repeat at position {}", i), "each parameter once"});
    was_trainable_.push_back(parameter.requires_grad());
  }
  counts_ = zeros({std::ssize(parameters_)}, DType::int64);
  for (int64_t i = 0; i < counts_.numel(); ++i) own_counts_.push_back(select(counts_, 0, i));
}

void Optimizer::set_learning_rate(double rate) {
  check_setting(name_, rate_name_, rate);
  if (std::exchange(learning_rate_, rate) != rate) graph::outdate_replays();
}

void Optimizer::check(const Tensors& gradients) const {
  if (gradients.size() != parameters_.size()) {
    fail({name_, "gradients", fmt::format("{} of them", gradients.size()),
          fmt::format("{}, one per parameter", parameters_.size())});
  }
  for (size_t i = 0; i < gradients.size(); ++i) {
    if (gradients[i].defined() &&
        (gradients[i].shape() != parameters_[i].shape() || !is_floating(gradients[i].dtype()))) {
      fail({name_, "gradients", fmt::format("{} at position {}", describe(gradients[i]), i),
            describe(parameters_[i]) + ", like the parameter"});
    }
  }
}

void Optimizer::apply(const Tensors& gradients, const Tensor& rate) {
  check(gradients);
  if (rate.defined() && (rate.numel() != 1 || !is_floating(rate.dtype())))
    fail({name_, rate_name_, describe(rate), "one float"});
  Tensors live = gradients;
  std::vector<int64_t> is_updated(live.size());
  for (size_t i = 0; i < live.size(); ++i) {
    if (was_trainable_[i] && !parameters_[i].requires_grad()) live[i] = {};
    is_updated[i] = live[i].defined();
  }
  const NoGrad no_grad;
  graph::Trace::run_fused([&] {
    rate_ = !rate.defined() ? number(learning_rate_) : rate.ndim() == 0 ? rate : reshape(rate, {});
    add_(counts_, std::ranges::count(is_updated, 0) == 0 ? Operand(1)
                                                         : Tensor::from_vector(is_updated, counts_.shape()));
    update(live);
    rate_ = {};
  });
}

void Optimizer::operator()(const Tensors& gradients) {
  apply(gradients);
  graph::Trace::end_step(recorder::StepSource::optimizer);
}

void Optimizer::step() {
  Tensors gradients;
  for (const Tensor& parameter : parameters_) gradients.push_back(parameter.grad());
  (*this)(gradients);
}

void Optimizer::zero_grad() {
  for (Tensor& parameter : parameters_) parameter.set_grad({});
}

Tensors Optimizer::make_state() const {
  Tensors state;
  for (const Tensor& parameter : parameters_)
    state.push_back(zeros(parameter.shape(), widened(parameter.dtype())));
  return state;
}

Tensors Optimizer::add_state(std::string_view name) {
  return state_.emplace_back(name, make_state()).tensors;
}

SGD::SGD(Tensors parameters, const SGDOptions& options, std::string_view name)
    : Optimizer(name, "learning_rate", std::move(parameters), options.learning_rate), options_(options) {
  check_setting(name, "momentum", options.momentum);
  check_setting(name, "dampening", options.dampening);
  check_decay_and_scale(name, options, this->parameters().size());
  if (options.nesterov && (options.momentum == 0 || options.dampening != 0)) {
    fail({name, "nesterov",
          fmt::format("true with momentum {} and dampening {}", options.momentum, options.dampening),
          "a momentum above 0 and no dampening"});
  }
  if (options.momentum != 0) velocity_ = add_state("velocity");
}

void SGD::update(const Tensors& gradients) {
  constexpr std::array kDestinations{0, 5};
  const bool has_momentum = !velocity_.empty();
  const Tensor decay = number(options_.weight_decay),
               scale = number(options_.maximize ? -options_.loss_scale : options_.loss_scale);
  const Tensor momentum = number(options_.momentum), dampening = number(options_.dampening);
  for (size_t i = 0; i < gradients.size(); ++i) {
    if (!gradients[i].defined()) continue;
    const std::array inputs{parameters()[i], gradients[i],
                            rate(),          decay_of(options_.undecayed, i, decay),
                            scale,           has_momentum ? velocity_[i] : Tensor(),
                            update_count(i), momentum,
                            dampening};
    update_one(ops::kSgd, {inputs.data(), has_momentum ? inputs.size() : 5},
               {kDestinations.data(), has_momentum ? 2U : 1U}, {options_.nesterov});
  }
}

AdamW::AdamW(Tensors parameters, const AdamWOptions& options, std::string_view name)
    : Optimizer(name, "lr", std::move(parameters), options.lr), options_(options) {
  check_setting(name, "betas", options.beta1, 1);
  check_setting(name, "betas", options.beta2, 1);
  check_setting(name, "eps", options.eps);
  check_decay_and_scale(name, options, this->parameters().size());
  mean_ = add_state("mean");
  variance_ = add_state("variance");
  if (options.amsgrad) max_variance_ = add_state("max_variance");
}

void AdamW::update(const Tensors& gradients) {
  constexpr std::array kDestinations{0, 2, 3, 11};
  const size_t left_out = options_.amsgrad ? 0 : 1;
  const Tensor beta1 = number(options_.beta1), beta2 = number(options_.beta2), eps = number(options_.eps);
  const Tensor decay = number(options_.weight_decay),
               scale = number((options_.maximize ? -1 : 1) / options_.loss_scale);
  for (size_t i = 0; i < gradients.size(); ++i) {
    if (!gradients[i].defined()) continue;
    const std::array inputs{parameters()[i],
                            gradients[i],
                            mean_[i],
                            variance_[i],
                            update_count(i),
                            rate(),
                            beta1,
                            beta2,
                            eps,
                            decay_of(options_.undecayed, i, decay),
                            scale,
                            options_.amsgrad ? max_variance_[i] : Tensor()};
    update_one(ops::kAdamW, {inputs.data(), inputs.size() - left_out},
               {kDestinations.data(), kDestinations.size() - left_out}, {flags_of(options_.formula)});
  }
}

RMSProp::RMSProp(Tensors parameters, const RMSPropOptions& options)
    : Optimizer("RMSProp", "learning_rate", std::move(parameters), options.learning_rate), options_(options) {
  check_setting("RMSProp", "decay", options.decay, 1);
  check_setting("RMSProp", "momentum", options.momentum);
  check_setting("RMSProp", "epsilon", options.epsilon);
  check_decay_and_scale("RMSProp", options, this->parameters().size());
  square_ = add_state("mean_square");
  for (const Tensor& square : square_) assign(square, 1);
  velocity_ = add_state("velocity");
  if (options.centered) mean_ = add_state("mean");
}

void RMSProp::update(const Tensors& gradients) {
  constexpr std::array kDestinations{0, 2, 3, 10};
  const size_t left_out = options_.centered ? 0 : 1;
  const Tensor rho = number(options_.decay), momentum = number(options_.momentum),
               epsilon = number(options_.epsilon);
  const Tensor decay = number(options_.weight_decay), scale = number(1 / options_.loss_scale);
  for (size_t i = 0; i < gradients.size(); ++i) {
    if (!gradients[i].defined()) continue;
    const std::array inputs{parameters()[i],
                            gradients[i],
                            square_[i],
                            velocity_[i],
                            rate(),
                            rho,
                            momentum,
                            epsilon,
                            decay_of(options_.undecayed, i, decay),
                            scale,
                            options_.centered ? mean_[i] : Tensor()};
    update_one(ops::kRmsProp, {inputs.data(), inputs.size() - left_out},
               {kDestinations.data(), kDestinations.size() - left_out});
  }
}

Tensor global_norm(const Tensors& tensors, double order) {
  if (tensors.empty()) fail({"global_norm", "tensors", "none", "at least one tensor"});
  return ops::fused([&] {
    Tensors norms;
    for (const Tensor& tensor : tensors)
      norms.push_back(vector_norm(cast(tensor, widened(tensor.dtype())), order));
    return vector_norm(stack(norms), order == 0 ? 1 : order);
  });
}

}  // namespace glassine::optim
