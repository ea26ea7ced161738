#include "glassine/optim.h"

#include <cmath>
#include <unordered_set>

#include "base/fail.h"
#include "glassine/autograd.h"
#include "glassine/ops.h"
#include "runtime/graph/trace.h"
#include "runtime/ops/dispatch.h"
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

Tensor number(double value) { return Operand(value).tensor(); }

}  // namespace

Optimizer::Optimizer(std::string_view name, std::string_view rate_name, Tensors parameters,
                     double learning_rate)
    : name_(name),
      rate_name_(rate_name),
      parameters_(std::move(parameters)),
      own_counts_(parameters_.size()) {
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
  }
  shared_count_ = zeros({}, DType::int64);
}

void Optimizer::set_learning_rate(double rate) {
  check_setting(name_, rate_name_, rate);
  learning_rate_ = rate;
}

void Optimizer::operator()(const Tensors& gradients) {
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
  const NoGrad no_grad;
  graph::Trace::run_fused([&] {
    count_update(gradients);
    update(gradients);
    graph::Trace::end_step(recorder::StepSource::optimizer);
  });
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

void Optimizer::count_update(const Tensors& gradients) {
  for (size_t i = 0; i < gradients.size(); ++i) {
    Tensor& own = own_counts_[i];
    if (own.defined() && own.impl().storage->is_abandoned()) own = {};  // Its update never happened.
    if (!gradients[i].defined() && !own.defined()) own = clone(shared_count_);
    if (gradients[i].defined() && own.defined()) add_(own, 1);
  }
  add_(shared_count_, 1);
}

const Tensor& Optimizer::update_count(size_t parameter) const {
  return own_counts_[parameter].defined() ? own_counts_[parameter] : shared_count_;
}

SGD::SGD(Tensors parameters, const SGDOptions& options)
    : Optimizer("SGD", "learning_rate", std::move(parameters), options.learning_rate), options_(options) {
  check_setting("SGD", "momentum", options.momentum);
  check_setting("SGD", "dampening", options.dampening);
  check_setting("SGD", "weight_decay", options.weight_decay);
  check_setting("SGD", "loss_scale", options.loss_scale);
  if (options.loss_scale == 0) fail({"SGD", "loss_scale", "0", "a number above 0"});
  if (options.nesterov && (options.momentum == 0 || options.dampening != 0)) {
    fail({"SGD", "nesterov",
          fmt::format("true with momentum {} and dampening {}", options.momentum, options.dampening),
          "a momentum above 0 and no dampening"});
  }
  for (const size_t position : options.undecayed) {
    if (position >= this->parameters().size())
      fail({"SGD", "undecayed", std::to_string(position), "the position of a parameter"});
  }
  if (options.momentum != 0) velocity_ = make_state();
}

void SGD::update(const Tensors& gradients) {
  constexpr std::array kDestinations{0, 5};
  const bool has_momentum = !velocity_.empty();
  const Tensor decay = number(options_.weight_decay);
  std::array inputs{Tensor(),
                    Tensor(),
                    number(learning_rate()),
                    Tensor(),
                    number(options_.loss_scale),
                    Tensor(),
                    Tensor(),
                    number(options_.momentum),
                    number(options_.dampening)};
  for (size_t i = 0; i < gradients.size(); ++i) {
    if (!gradients[i].defined()) continue;
    inputs[0] = parameters()[i];
    inputs[1] = gradients[i];
    inputs[3] = std::ranges::count(options_.undecayed, i) != 0 ? number(0) : decay;
    if (has_momentum) inputs[5] = velocity_[i];
    inputs[6] = update_count(i);
    ops::call_in_place(ops::kSgd, {inputs.data(), has_momentum ? inputs.size() : 5},
                       {kDestinations.data(), has_momentum ? 2U : 1U}, {options_.nesterov});
  }
}

AdamW::AdamW(Tensors parameters, const AdamWOptions& options)
    : Optimizer("AdamW", "lr", std::move(parameters), options.lr), options_(options) {
  check_setting("AdamW", "betas", options.beta1, 1);
  check_setting("AdamW", "betas", options.beta2, 1);
  check_setting("AdamW", "eps", options.eps);
  check_setting("AdamW", "weight_decay", options.weight_decay);
  mean_ = make_state();
  variance_ = make_state();
  if (options.amsgrad) max_variance_ = make_state();
}

void AdamW::update(const Tensors& gradients) {
  constexpr std::array kDestinations{0, 2, 3, 10};
  const size_t left_out = options_.amsgrad ? 0 : 1;
  std::array inputs{Tensor(),
                    Tensor(),
                    Tensor(),
                    Tensor(),
                    Tensor(),
                    number(learning_rate()),
                    number(options_.beta1),
                    number(options_.beta2),
                    number(options_.eps),
                    number(options_.weight_decay),
                    Tensor()};
  for (size_t i = 0; i < gradients.size(); ++i) {
    if (!gradients[i].defined()) continue;
    inputs[0] = parameters()[i];
    inputs[1] = gradients[i];
    inputs[2] = mean_[i];
    inputs[3] = variance_[i];
    inputs[4] = update_count(i);
    if (options_.amsgrad) inputs[10] = max_variance_[i];
    ops::call_in_place(ops::kAdamW, {inputs.data(), inputs.size() - left_out},
                       {kDestinations.data(), kDestinations.size() - left_out}, {options_.maximize});
  }
}

}  // namespace glassine::optim
