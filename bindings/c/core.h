// What all operators of the C ABI share. It needs C99.
//
// Each operator is a function `infini_ops_<name>(handle, config, ...)`, with
// the parameters of the full form of its C++ `Call`. `infini_ops_<name>_call`
// takes those and any later ones by name, in a struct that comes from
// `infini_ops_<name>_defaults()`. A struct only grows at its end, so a program
// also runs with the library of another release.
// `infini_ops_<name>_workspace_size` gives the scratch memory of that call.
//
// A call borrows all arguments for the call alone. A null pointer leaves out an
// optional one, and stands for the default handle or config. Calls are safe
// from many threads.

#ifndef INFINI_OPS_BINDINGS_C_CORE_H_
#define INFINI_OPS_BINDINGS_C_CORE_H_

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// A copy with DLPack's own include guard, so that yours may come first.
#include "infini/ops/c/dlpack.h"

#ifdef __cplusplus
extern "C" {
#endif

// It changes only if a function or a type changes or goes.
#define INFINI_OPS_ABI_VERSION 1

// Return the loaded library's ABI version, and its release, such as "0.1.0".
int32_t infini_ops_abi_version(void);
const char* infini_ops_version(void);

typedef int32_t infini_ops_status;
enum {
  INFINI_OPS_OK = 0,
  INFINI_OPS_INVALID_ARGUMENT = 1,  // A shape, layout, device or value.
  INFINI_OPS_INVALID_TYPE = 2,      // A dtype, or the kind of a value.
  INFINI_OPS_OUT_OF_RANGE = 3,      // A dimension or an index.
  INFINI_OPS_UNIMPLEMENTED = 4,     // This build has no kernel for it.
  INFINI_OPS_RUNTIME_ERROR = 5      // The device or the system failed.
};

// Returns the message of this thread's last failure, or "". It is valid until
// the thread's next one.
const char* infini_ops_last_error(void);

// What a call runs with: a stream and scratch memory. It owns neither.
typedef struct infini_ops_handle infini_ops_handle;

infini_ops_status infini_ops_handle_create(infini_ops_handle** handle);
void infini_ops_handle_destroy(infini_ops_handle* handle);
infini_ops_status infini_ops_handle_set_stream(infini_ops_handle* handle,
                                               void* stream);
infini_ops_status infini_ops_handle_set_workspace(infini_ops_handle* handle,
                                                  void* workspace,
                                                  size_t size_in_bytes);

// Chooses how an operator computes. Each `<name>_config_c.h` has more setters.
typedef struct infini_ops_config infini_ops_config;

infini_ops_status infini_ops_config_create(infini_ops_config** config);
void infini_ops_config_destroy(infini_ops_config* config);
// -1 is the default: the lowest index that the device has.
infini_ops_status infini_ops_config_set_implementation_index(
    infini_ops_config* config, int32_t index);

// How many threads the CPU kernels use, in the whole process.
infini_ops_status infini_ops_set_num_threads(int32_t count);
int32_t infini_ops_get_num_threads(void);

// Whether a token's bits depend only on its own sequence, in the whole process.
// Until it is set, it follows INFINI_OPS_BATCH_INVARIANT.
void infini_ops_set_batch_invariant(bool enabled);
bool infini_ops_is_batch_invariant(void);

enum {
  INFINI_OPS_VALUE_NONE = 0,
  INFINI_OPS_VALUE_BOOL = 1,   // In `integer`.
  INFINI_OPS_VALUE_INT = 2,    // In `integer`.
  INFINI_OPS_VALUE_UINT = 3,   // In `integer`, modulo 2^64.
  INFINI_OPS_VALUE_FLOAT = 4,  // In `real`.
  INFINI_OPS_VALUE_TENSOR = 5  // In `tensor`.
};

// A number that keeps its kind or, where an operator takes either, a tensor.
// The functions below make one.
typedef struct infini_ops_value {
  int32_t kind;
  int64_t integer;
  double real;
  const DLTensor* tensor;
} infini_ops_value;

static inline infini_ops_value infini_ops_none(void) {
  const infini_ops_value value = {INFINI_OPS_VALUE_NONE, 0, 0, NULL};
  return value;
}

static inline infini_ops_value infini_ops_bool(bool truth) {
  const infini_ops_value value = {INFINI_OPS_VALUE_BOOL, truth, 0, NULL};
  return value;
}

static inline infini_ops_value infini_ops_int(int64_t integer) {
  const infini_ops_value value = {INFINI_OPS_VALUE_INT, integer, 0, NULL};
  return value;
}

static inline infini_ops_value infini_ops_uint(uint64_t integer) {
  const infini_ops_value value = {INFINI_OPS_VALUE_UINT, (int64_t)integer, 0,
                                  NULL};
  return value;
}

static inline infini_ops_value infini_ops_float(double real) {
  const infini_ops_value value = {INFINI_OPS_VALUE_FLOAT, 0, real, NULL};
  return value;
}

static inline infini_ops_value infini_ops_tensor(const DLTensor* tensor) {
  const infini_ops_value value = {INFINI_OPS_VALUE_TENSOR, 0, 0, tensor};
  return value;
}

#ifdef __cplusplus
}
#endif

#endif  // INFINI_OPS_BINDINGS_C_CORE_H_
