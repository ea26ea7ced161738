/* The recorder's interface for C and C++ programs. Link with -lglassine_recorder.
   Any thread may call these. They do nothing unless the program is being recorded. */
#pragma once

#include <stdint.h> /* NOLINT(modernize-deprecated-headers): this is C too. */

#ifdef __cplusplus
extern "C" {
#endif

/* Ends the current step and begins the next. In a process that calls this, optimizers end no step. */
void glassine_end_step(void);

/* 1 while the program is being recorded, as under `glassine record`; else 0. */
int glassine_is_recording(void);

/* Marks a moment. The first 1,024 bytes of `message`, in UTF-8, are kept. A null `domain` is "default". */
void glassine_mark(const char* message, const char* domain);

/* Begins a range, and returns its id: 0 if it is not recorded. Ranges may overlap. */
uint32_t glassine_range_start(const char* message, const char* domain);

/* Ends a range that this or another thread began. */
void glassine_range_end(uint32_t id);

#ifdef __cplusplus
}

namespace glassine {

// A range that ends with its scope.
class MarkedRange {
 public:
  explicit MarkedRange(const char* message, const char* domain = nullptr) noexcept
      : id_(glassine_range_start(message, domain)) {}
  ~MarkedRange() { glassine_range_end(id_); }
  MarkedRange(const MarkedRange&) = delete;
  MarkedRange& operator=(const MarkedRange&) = delete;

 private:
  uint32_t id_;
};

}  // namespace glassine
#endif
