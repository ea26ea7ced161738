// Looking for patterns among a recording's calls.
#pragma once

#include "runtime/onnx/export/translator.h"

namespace glassine::onnx {

// A value and the calls behind it. Asking about one that is not there gives another such.
struct Match {
  const Recording* recording = nullptr;
  ValueId id = -1;

  explicit operator bool() const { return id >= 0; }
  const RecordedValue& value() const { return recording->values[id]; }
  const RecordedCall* call(std::string_view op) const {
    if (id < 0 || value().producer < 0) return nullptr;
    const RecordedCall& producer = recording->calls[value().producer];
    return producer.op->name == op && producer.results[0] == id ? &producer : nullptr;
  }
  // Input i of the call, if it is one of that op.
  Match in(std::string_view op, size_t i) const { return {recording, call(op) ? call(op)->inputs[i] : -1}; }
  Match without(std::string_view op) const { return call(op) ? in(op, 0) : *this; }
  std::optional<double> number() const { return id < 0 ? std::nullopt : fixed_number(value()); }
  bool is_float32() const { return id >= 0 && value().dtype == DType::float32; }

  // A view is recorded anew for each use.
  bool operator==(const Match& other) const {
    if (id < 0 || other.id < 0) return false;
    if (id == other.id || value().producer < 0) return id == other.id;
    const RecordedCall& own = recording->calls[value().producer];
    const RecordedCall* others = other.call(own.op->name);
    return own.op->view && others && own.attributes == others->attributes &&
           in(own.op->name, 0) == other.in(own.op->name, 0);
  }
};

// Average pooling and interpolation.
std::optional<Rewrite> find_resampling(const Match& y);

}  // namespace glassine::onnx
