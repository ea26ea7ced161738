// Optimizers. Each parameter's update is one kernel, and no setting causes a recompilation.
#pragma once

#include <string_view>

#include "glassine/tensor.h"

namespace glassine::optim {

class Optimizer {
 public:
  Optimizer(const Optimizer&) = delete;
  Optimizer& operator=(const Optimizer&) = delete;
  virtual ~Optimizer() = default;

  // Updates the parameters, given a gradient for each; an undefined one leaves its parameter alone.
  // In a profile this ends a step, unless the program marks its own.
  void operator()(const Tensors& gradients);
  // The same with the gradients that Tensor::backward left.
  void step();
  void zero_grad();

  const Tensors& parameters() const { return parameters_; }
  double learning_rate() const { return learning_rate_; }
  void set_learning_rate(double rate);

 protected:
  // `name` and `rate_name` are what errors call the optimizer and its learning rate.
  Optimizer(std::string_view name, std::string_view rate_name, Tensors parameters, double learning_rate);
  virtual void update(const Tensors& gradients) = 0;

  // Zeros for each parameter; float32 for 16-bit ones, whose precision would lose small updates.
  Tensors make_state() const;
  // How often a parameter has been updated, the present update included. It is a tensor so that it
  // advances with the graph that does the update, and not if that fails.
  const Tensor& update_count(size_t parameter) const;

 private:
  void count_update(const Tensors& gradients);

  std::string_view name_, rate_name_;
  Tensors parameters_;
  double learning_rate_ = 0;
  Tensor shared_count_;
  Tensors own_counts_;  // Defined for parameters that have missed an update.
};

struct SGDOptions {
  double learning_rate = 0.1;
  double momentum = 0;
  double dampening = 0;
  double weight_decay = 0;
  bool nesterov = false;
  double loss_scale = 1;            // Gradients are divided by it.
  std::vector<size_t> undecayed{};  // The positions of parameters that weight decay leaves alone.
};

class SGD : public Optimizer {
 public:
  explicit SGD(Tensors parameters, const SGDOptions& options = {});

 private:
  void update(const Tensors& gradients) override;
  SGDOptions options_;
  Tensors velocity_;
};

struct AdamWOptions {
  double lr = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double eps = 1e-8;
  double weight_decay = 1e-2;
  bool amsgrad = false;
  bool maximize = false;
};

// Adam with decoupled weight decay, by PyTorch's formula.
class AdamW : public Optimizer {
 public:
  explicit AdamW(Tensors parameters, const AdamWOptions& options = {});

 private:
  void update(const Tensors& gradients) override;
  AdamWOptions options_;
  Tensors mean_, variance_, max_variance_;
};

}  // namespace glassine::optim
