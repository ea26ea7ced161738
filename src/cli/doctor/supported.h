// The versions that Glassine supports. A test holds pyproject.toml and scripts/peers.sh to them.
#pragma once

#include <array>
#include <string_view>

namespace glassine::cli {

struct Supported {
  std::string_view name;          // On PyPI.
  std::string_view least, below;  // An empty `below` is no bound.
};

constexpr Supported kPythonOfRuntime{"python", "3.11"}, kPythonOfHook{"python", "3.7"};
constexpr Supported kNumpy{"numpy", "1.26"};

// Those that `record` hooks.
constexpr std::array kFrameworks{Supported{"torch", "2.9", "3"}, Supported{"jax", "0.10", "0.11"},
                                 Supported{"mindspore", "2.7", "2.11"}};

}  // namespace glassine::cli
