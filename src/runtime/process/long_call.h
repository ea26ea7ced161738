// Lets an embedding interpreter run its other threads while the runtime computes.
#pragma once

namespace glassine {

struct LongCallHooks {
  void* (*enter)() = nullptr;
  void (*leave)(void* token) = nullptr;
};

// Set once, before any op runs.
extern LongCallHooks long_call_hooks;

// Leaving may block on the interpreter's lock, so this scope must enclose every lock of ours.
class LongCall {
 public:
  explicit LongCall(bool is_long = true)
      : token_(is_long && long_call_hooks.enter ? long_call_hooks.enter() : nullptr) {}
  ~LongCall() {
    if (token_) long_call_hooks.leave(token_);
  }
  LongCall(const LongCall&) = delete;
  LongCall& operator=(const LongCall&) = delete;

 private:
  void* token_;
};

}  // namespace glassine
