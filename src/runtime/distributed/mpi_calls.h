// What the runtime needs of MPI. Only the module that fills this table links to it, so all else works
// without.
#pragma once

#include <cstdint>

#include "glassine/communication.h"

namespace glassine::distributed {

using Handle = uint64_t;  // Of a communicator or a request.

// Each call returns MPI's error code, 0 for success. One thread at a time may make them. Sizes are in bytes
// but for reductions', and a source that equals its target means in place.
struct MpiCalls {
  static constexpr int kVersion = 1;
  using ReduceOp = communication::ReduceOp;

  struct Start {
    Handle world;  // A copy of MPI's own.
    int rank, size, largest_tag;
    bool allows_threads;
  };

  int version;
  const char* (*describe_error)(int code);
  int (*start)(Start* start);
  // Whether another library has ended MPI.
  bool (*has_ended)();
  // It ends MPI only if `start` began it.
  int (*end)();
  int (*make_group)(const int* ranks, int count, Handle* group);
  int (*free_group)(Handle group);

  int (*all_reduce)(Handle, const void* source, void* target, int count, DType, ReduceOp);
  int (*reduce)(Handle, const void* source, void* target, int count, DType, ReduceOp, int root);
  int (*reduce_scatter)(Handle, const void* source, void* target, int count_each, DType, ReduceOp);
  int (*broadcast)(Handle, void* data, int bytes, int root);
  int (*all_gather)(Handle, const void* source, void* target, int bytes_each);
  int (*gather)(Handle, const void* source, void* target, int bytes_each, int root);
  int (*scatter)(Handle, const void* source, void* target, int bytes_each, int root);
  int (*all_to_all)(Handle, const void* source, const int* sent, const int* sent_at, void* target,
                    const int* received, const int* received_at);

  int (*start_send)(Handle, const void* data, int bytes, int peer, int tag, Handle* request);
  int (*test)(Handle* request, bool* is_done);
  int (*receive)(Handle, void* data, int bytes, int peer, int tag);
  // The sender of a message with that tag that has arrived, or -1.
  int (*probe)(Handle, int tag, int* peer);
};

}  // namespace glassine::distributed
