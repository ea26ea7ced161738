// Compiles the tensor work of a function.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>

namespace glassine {

namespace detail {

class JitName {
 public:
  explicit JitName(const std::string& name);
  // Records the ops of `body` and runs them as one graph.
  void run(const std::function<void()>& body) const;

 private:
  uint32_t site_;
};

}  // namespace detail

// Returns a function that gives the results of `function`. Its body runs on every call, but its ops are
// only noted; they then run as one fused graph, which is compiled when that sequence of ops and shapes is
// new. Reading a tensor's value in the body runs what is pending. `name` appears in profiles.
template <class Function>
auto jit(Function function, const std::string& name = "function") {
  return [function = std::move(function), jit = detail::JitName(name)]<class... Args>(Args&&... args) {
    using Result = std::remove_cvref_t<std::invoke_result_t<const Function&, Args...>>;
    if constexpr (std::is_void_v<Result>) {
      jit.run([&] { function(std::forward<Args>(args)...); });
    } else {
      std::optional<Result> result;
      jit.run([&] { result.emplace(function(std::forward<Args>(args)...)); });
      return *std::move(result);
    }
  };
}

}  // namespace glassine
