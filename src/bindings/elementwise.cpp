// Elementwise ops and products, as functions, methods and operators.
#include "bindings/bindings.h"

namespace glassine::python {
namespace {

using Unary = Tensor (*)(const Tensor&);
using Binary = Tensor (*)(const Operand&, const Operand&);
using InPlace = void (*)(const Tensor&, const Operand&);
using Self = nb::pointer_and_handle<Tensor>;

struct UnaryName {
  const char* name;
  Unary function;
  const char* doc;
};

constexpr UnaryName kUnary[] = {
    {"neg", neg, "-input."},
    {"abs", abs, "The absolute values."},
    {"sign", sign, "-1, 0 or 1; NaN stays NaN."},
    {"square", square, "input * input."},
    {"sqrt", sqrt, "The square roots."},
    {"rsqrt", rsqrt, "1 / sqrt(input)."},
    {"exp", exp, "e to the power of input."},
    {"log", log, "The natural logarithms."},
    {"sin", sin, "The sines."},
    {"cos", cos, "The cosines."},
    {"tanh", tanh, "The hyperbolic tangents."},
    {"erf", erf, "The error function."},
    {"sigmoid", sigmoid, "1 / (1 + exp(-input))."},
    {"relu", relu, "max(input, 0)."},
    {"logical_not", logical_not, "Whether each element is zero."},
    {"clone", clone, "A row-major copy that gradients flow through."},
};

struct BinaryName {
  const char* name;
  Binary function;
  const char* doc;
  const char* symbol = nullptr;  // Of Python's special method.
  InPlace in_place = nullptr;
  bool is_reflected = false;
};

constexpr BinaryName kBinary[] = {
    {"add", add, "input + other.", "add", add_, true},
    {"sub", sub, "input - other.", "sub", sub_, true},
    {"mul", mul, "input * other.", "mul", mul_, true},
    {"div", div, "input / other, in floating point.", "truediv", div_, true},
    {"pow", pow, "input ** exponent.", "pow", pow_, true},
    {"maximum", maximum, "The larger of each pair; NaN wins."},
    {"minimum", minimum, "The smaller of each pair; NaN wins."},
    {"eq", equal, "input == other.", "eq"},
    {"ne", not_equal, "input != other.", "ne"},
    {"lt", less, "input < other.", "lt"},
    {"le", less_equal, "input <= other.", "le"},
    {"gt", greater, "input > other.", "gt"},
    {"ge", greater_equal, "input >= other.", "ge"},
    {"logical_and", logical_and, "Whether both are other than zero."},
    {"logical_or", logical_or, "Whether either is other than zero."},
};

template <class... Extra>
void bind_in_place(TensorClass& tensor, const std::string& name, InPlace function, const Extra&... extra) {
  const std::string signature = fmt::format("def {}(self, other: Operand) -> Tensor", name);
  tensor.def(
      name.c_str(),
      [function](Self self, const OperandLike& other) {
        function(*self.p, other.tensor);
        return nb::borrow(self.h);
      },
      "other"_a, nb::sig(signature.c_str()), extra...);
}

void bind_binary(nb::module_& module, TensorClass& tensor, const BinaryName& op) {
  const auto forward = [function = op.function](const Tensor& self, const OperandLike& other) {
    return function(self, other.tensor);
  };
  const nb::arg second(op.name == std::string_view("pow") ? "exponent" : "other");
  module.def(
      op.name,
      [function = op.function](const OperandLike& a, const OperandLike& b) {
        return function(a.tensor, b.tensor);
      },
      "input"_a, second, op.doc);
  tensor.def(op.name, forward, second, op.doc);
  if (op.symbol) tensor.def(fmt::format("__{}__", op.symbol).c_str(), forward, nb::is_operator());
  if (op.is_reflected) {
    tensor.def(
        fmt::format("__r{}__", op.symbol).c_str(),
        [function = op.function](const Tensor& self, const OperandLike& other) {
          return function(other.tensor, self);
        },
        nb::is_operator());
  }
  if (op.in_place) {
    bind_in_place(tensor, fmt::format("{}_", op.name), op.in_place, "The same in place.");
    bind_in_place(tensor, fmt::format("__i{}__", op.symbol), op.in_place, nb::is_operator());
  }
}

// &, | and ~ mean something else on integers, so they must not quietly give bools.
void require_bools(std::string_view op, const Tensor& self, const Tensor& other) {
  if (self.dtype() != DType::bool_)
    fail({op, "self", std::string(name(self.dtype())), "bool", ErrorKind::type});
  if (other.dtype() != DType::bool_)
    fail({op, "other", std::string(name(other.dtype())), "bool", ErrorKind::type});
}

Tensor both(const Tensor& a, const Tensor& b) {
  require_bools("&", a, b);
  return logical_and(a, b);
}

Tensor either(const Tensor& a, const Tensor& b) {
  require_bools("|", a, b);
  return logical_or(a, b);
}

void bind_conversions(nb::module_& module, TensorClass& tensor) {
  const auto to = [](const Tensor& input, DTypeLike dtype) { return cast(input, dtype.get("cast")); };
  module.def("cast", to, "input"_a, "dtype"_a, "The values in another dtype.");
  tensor.def("to", to, "dtype"_a, "The values in another dtype; no copy is made for the same one.")
      .def(
          "astype",
          [](const Tensor& self, DTypeLike dtype, bool copy) {
            const DType wanted = dtype.get("astype");
            return copy && wanted == self.dtype() ? clone(self) : cast(self, wanted);
          },
          "dtype"_a, "copy"_a = true, "The values in another dtype.")
      .def("contiguous", contiguous, "The tensor in row-major order, copied only if it must be.");
}

}  // namespace

void bind_elementwise(nb::module_& module, TensorClass& tensor) {
  for (const UnaryName& op : kUnary) {
    module.def(
        op.name, [&op](TensorLike input) { return op.function(input.get(op.name, "input")); }, "input"_a,
        op.doc);
    tensor.def(op.name, op.function, op.doc);
  }
  for (const BinaryName& op : kBinary) bind_binary(module, tensor, op);
  bind_in_place(tensor, "copy_", assign, "Overwrites the elements with `other`, broadcast and cast.");
  bind_in_place(tensor, "fill_", assign, "Overwrites every element with one value.");

  bind_in_place(
      tensor, "__iand__", [](const Tensor& a, const Operand& b) { assign(a, both(a, b.tensor())); },
      nb::is_operator());
  bind_in_place(
      tensor, "__ior__", [](const Tensor& a, const Operand& b) { assign(a, either(a, b.tensor())); },
      nb::is_operator());
  bind_conversions(module, tensor);

  tensor.def("__neg__", static_cast<Unary>(neg))
      .def("__abs__", static_cast<Unary>(abs))
      .def("__invert__",
           [](const Tensor& self) {
             require_bools("~", self, self);
             return logical_not(self);
           })
      .def("__and__", both, nb::is_operator())
      .def("__or__", either, nb::is_operator())
      .def(
          "__matmul__", [](const Tensor& a, const OperandLike& b) { return matmul(a, b.tensor); },
          nb::is_operator())
      .def(
          "__rmatmul__", [](const Tensor& b, const OperandLike& a) { return matmul(a.tensor, b); },
          nb::is_operator())
      .def("matmul", matmul, "other"_a, "The matrix product, as numpy.matmul.");
  module
      .def(
          "matmul",
          [](TensorLike a, TensorLike b) {
            return matmul(a.get("matmul", "input"), b.get("matmul", "other"));
          },
          "input"_a, "other"_a, "The matrix product, as numpy.matmul.")
      .def(
          "dense",
          [](TensorLike input, TensorLike weight, const Tensor* bias) {
            return dense(input.get("dense", "input"), weight.get("dense", "weight"), bias ? *bias : Tensor());
          },
          "input"_a, "weight"_a, "bias"_a = nb::none(), "input @ weight.T + bias.")
      .def(
          "where",
          [](const Tensor& condition, const OperandLike& a, const OperandLike& b) {
            return where(condition, a.tensor, b.tensor);
          },
          "condition"_a, "input"_a, "other"_a, "`input` where the condition holds, and `other` elsewhere.");
}

}  // namespace glassine::python
