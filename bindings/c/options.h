// The C++ objects behind the C ABI's handle and config.

#ifndef INFINI_OPS_BINDINGS_C_OPTIONS_H_
#define INFINI_OPS_BINDINGS_C_OPTIONS_H_

#include "infini/ops/c/core.h"
#include "infini/ops/runtime/config.h"
#include "infini/ops/runtime/handle.h"

namespace infini::ops::c {

// Null stands for the default.
const Handle& HandleOf(const infini_ops_handle* handle);
const Config& ConfigOf(const infini_ops_config* config);

}  // namespace infini::ops::c

#endif  // INFINI_OPS_BINDINGS_C_OPTIONS_H_
