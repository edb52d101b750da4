// What an operator's generated C functions are made of.

#ifndef INFINI_OPS_BINDINGS_C_CALL_H_
#define INFINI_OPS_BINDINGS_C_CALL_H_

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "bindings/c/reader.h"
#include "infini/ops/c/core.h"
#include "infini/ops/runtime/operator.h"

namespace infini::ops::c {

// What a caller wants of an operator.
struct Request {
  const Handle& handle;
  const Config& config;
  // If it wants one of these, and no call.
  size_t* workspace_size = nullptr;
  std::vector<TensorSpec>* outputs = nullptr;
};

// An operator, and the struct of its arguments.
struct Function {
  std::string_view name;
  size_t first_size;  // Of the struct, before it grew.
  size_t size;
  Status (*run)(const Request& request, const void* args);  // Reads `size`.
};

// `args` is the caller's struct, which may be of an older or a newer release.
infini_ops_status Call(const Function& function,
                       const infini_ops_handle* handle,
                       const infini_ops_config* config, const void* args);
infini_ops_status WorkspaceSize(const Function& function,
                                const infini_ops_config* config,
                                const void* args, size_t* size_in_bytes);
infini_ops_status OutputShape(const Function& function, const void* args,
                              int32_t output, int64_t* shape, int32_t* ndim);

// Runs `Op` on the `args` that `reader` made, unless it refused one.
template <class Op>
Status RunAs(const Request& request, const Reader& reader,
             const typename Op::Args& args) {
  if (!reader.status().ok()) return reader.status().In(Schema<Op>::kName);
  if (request.outputs) {
    INFINI_OPS_ASSIGN_OR_RETURN(specs, Op::Infer(args));
    request.outputs->assign(specs.begin(), specs.end());
    return {};
  }
  if (!request.workspace_size)
    return Op::Call(request.handle, request.config, args);
  INFINI_OPS_ASSIGN_OR_RETURN(size, Op::WorkspaceSize(request.config, args));
  *request.workspace_size = size;
  return {};
}

}  // namespace infini::ops::c

#endif  // INFINI_OPS_BINDINGS_C_CALL_H_
