// Intrusive reference counting, which keeps a Tensor the size of a pointer. Not part of the API.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <utility>

namespace glassine::detail {

class RefCounted {
 public:
  RefCounted() = default;
  RefCounted(const RefCounted&) = delete;
  RefCounted& operator=(const RefCounted&) = delete;
  virtual ~RefCounted() = default;

  static void* operator new(size_t bytes);
  static void operator delete(void* object, size_t bytes) noexcept;

  void retain() noexcept { count_.fetch_add(1, std::memory_order_relaxed); }
  void release() noexcept {
    // The only owner needs no atomic write, and most objects die that way.
    if (has_one_owner() || count_.fetch_sub(1, std::memory_order_acq_rel) == 1) delete this;
  }
  bool has_one_owner() const noexcept { return count_.load(std::memory_order_acquire) == 1; }

 private:
  std::atomic<uint32_t> count_{1};
};

// Holds the base pointer, so that T may be incomplete wherever it is not dereferenced.
template <class T>
class Ref {
 public:
  Ref() = default;
  Ref(const Ref& other) noexcept : object_(other.object_) {
    if (object_) object_->retain();
  }
  Ref(Ref&& other) noexcept : object_(std::exchange(other.object_, nullptr)) {}
  Ref& operator=(Ref other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~Ref() {
    if (object_) object_->release();
  }

  template <class... Args>
  static Ref make(Args&&... args) {
    Ref ref;
    ref.object_ = new T(std::forward<Args>(args)...);
    return ref;
  }

  T* get() const noexcept { return static_cast<T*>(object_); }
  T* operator->() const noexcept { return get(); }
  T& operator*() const noexcept { return *get(); }
  explicit operator bool() const noexcept { return object_ != nullptr; }
  friend bool operator==(const Ref&, const Ref&) = default;

 private:
  RefCounted* object_ = nullptr;
};

}  // namespace glassine::detail
