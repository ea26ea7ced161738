// The field numbers of onnx.proto, and the texts that our files put into its free fields.
#pragma once

#include <protozero/types.hpp>
#include <string_view>

namespace glassine::onnx {
namespace field {

// clang-format off
namespace model { enum : uint32_t { ir_version = 1, producer = 2, version = 5, graph = 7, opset = 8, metadata = 14 }; }
namespace opset { enum : uint32_t { domain = 1, version = 2 }; }
namespace entry { enum : uint32_t { key = 1, value = 2 }; }
namespace graph { enum : uint32_t { node = 1, name = 2, initializer = 5, input = 11, output = 12, sparse = 15 }; }
namespace node { enum : uint32_t { input = 1, output = 2, name = 3, op = 4, attribute = 5, domain = 7 }; }
namespace attribute {
enum : uint32_t { name = 1, f = 2, i = 3, s = 4, t = 5, g = 6, floats = 7, ints = 8, strings = 9, type = 20 };
}
namespace tensor {
enum : uint32_t { dims = 1, type = 2, floats = 4, int32s = 5, int64s = 7, name = 8, raw = 9, doubles = 10,
                  uint64s = 11, doc = 12, external = 13, location = 14 };
}
namespace port { enum : uint32_t { name = 1, type = 2 }; }
namespace type { enum : uint32_t { tensor = 1 }; }
namespace tensor_type { enum : uint32_t { element = 1, shape = 2 }; }
namespace shape { enum : uint32_t { dim = 1 }; }
namespace dim { enum : uint32_t { value = 1, name = 2, denotation = 3 }; }
// clang-format on

}  // namespace field

// AttributeProto.AttributeType.
enum class AttributeType : uint8_t { f = 1, i = 2, s = 3, t = 4, floats = 6, ints = 7, strings = 8 };

// An initializer's doc_string.
inline constexpr std::string_view kTrainable = "trainable", kFrozen = "frozen";
// A dimension's denotation is this, and then its min, max, divisor and remainder.
inline constexpr std::string_view kLimits = "limits";

// Protobuf's, on one message.
inline constexpr uint64_t kMostBytes = INT32_MAX;

constexpr uint32_t number_key(uint32_t field) {
  return protozero::tag_and_type(field, protozero::pbf_wire_type::varint);
}
constexpr uint32_t bytes_key(uint32_t field) {
  return protozero::tag_and_type(field, protozero::pbf_wire_type::length_delimited);
}
constexpr uint32_t float_key(uint32_t field) {
  return protozero::tag_and_type(field, protozero::pbf_wire_type::fixed32);
}
constexpr uint32_t double_key(uint32_t field) {
  return protozero::tag_and_type(field, protozero::pbf_wire_type::fixed64);
}

}  // namespace glassine::onnx
