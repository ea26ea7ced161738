// What the recurrent layers share with the record of a whole LSTM.
#pragma once

#include "glassine/functional.h"

namespace glassine::ops {

// The two projections hold the gates side by side.
RecurrentState recurrent_step(Recurrence kind, const Tensor& from_input, const Tensor& from_hidden,
                              const RecurrentState& state);

// All steps as one op, from the inputs' projections with both biases.
RecurrentResult whole_lstm(const Tensor& projected, const RecurrentState& state, const Tensor& weight,
                           bool is_reversed);

// In its scope this thread's LSTMs are made of plain ops, which an exporter knows.
class UnrolledLayers {
 public:
  UnrolledLayers();
  ~UnrolledLayers();
  UnrolledLayers(const UnrolledLayers&) = delete;
  UnrolledLayers& operator=(const UnrolledLayers&) = delete;

 private:
  bool were_unrolled_;
};

}  // namespace glassine::ops
