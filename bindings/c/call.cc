#include "bindings/c/call.h"

#include <algorithm>
#include <cstring>

#include "bindings/c/errors.h"
#include "bindings/c/options.h"

namespace infini::ops::c {
namespace {

// No struct will be larger, so such a size was never set.
constexpr size_t kLargestStruct = 4096;

// Checks that the caller's struct holds nothing that this release would ignore.
Status CheckStruct(const Function& function, const char* args, size_t size) {
  if (size < function.first_size || size > kLargestStruct ||
      size % sizeof(void*) != 0) {
    return InvalidArgument("`struct_size` must be the size of `args`, as ",
                           "infini_ops_", function.name,
                           "_defaults sets it; got ", size);
  }
  const char* const end = args + size;
  const char* const set = std::find_if(args + std::min(size, function.size),
                                       end, [](char byte) { return byte; });
  if (set == end) return {};
  return Failure(StatusCode::kUnimplemented,
                 "`args` sets a parameter that InfiniOps ",
                 infini_ops_version(), " does not have, at offset ",
                 (set - args) / sizeof(void*) * sizeof(void*));
}

Status Run(const Function& function, const Request& request, const void* args) {
  if (!args)
    return InvalidArgument("`args` must not be null").In(function.name);
  const size_t size = *static_cast<const size_t*>(args);
  const Status status =
      CheckStruct(function, static_cast<const char*>(args), size);
  if (!status.ok()) return status.In(function.name);
  if (size >= function.size) return function.run(request, args);

  alignas(std::max_align_t) char grown[kLargestStruct];
  std::memcpy(grown, args, size);
  std::memset(grown + size, 0, function.size - size);
  return function.run(request, grown);
}

Status CopyShape(const std::vector<TensorSpec>& outputs, int32_t output,
                 int64_t* shape, int32_t* ndim) {
  if (!shape || !ndim)
    return InvalidArgument("`shape` and `ndim` must not be null");
  if (static_cast<size_t>(output) >= outputs.size()) {
    return Failure(StatusCode::kOutOfRange, "`output` must count one of the ",
                   outputs.size(), " outputs from 0, got ", output);
  }
  const Tensor::Shape& found = outputs[output].shape;
  const int32_t rank = found.size();
  if (*ndim < rank) {
    return InvalidArgument("`ndim` must give `shape` room for ", rank,
                           " sizes, got ", *ndim);
  }
  *ndim = rank;
  std::copy(found.begin(), found.end(), shape);
  return {};
}

}  // namespace

infini_ops_status Call(const Function& function,
                       const infini_ops_handle* handle,
                       const infini_ops_config* config, const void* args) {
  return Guarded([&] {
    return Run(function, {HandleOf(handle), ConfigOf(config)}, args);
  });
}

infini_ops_status WorkspaceSize(const Function& function,
                                const infini_ops_config* config,
                                const void* args, size_t* size_in_bytes) {
  return Guarded([&] {
    if (!size_in_bytes)
      return InvalidArgument("`size_in_bytes` must not be null")
          .In(function.name);
    return Run(function, {HandleOf(nullptr), ConfigOf(config), size_in_bytes},
               args);
  });
}

infini_ops_status OutputShape(const Function& function, const void* args,
                              int32_t output, int64_t* shape, int32_t* ndim) {
  return Guarded([&] {
    std::vector<TensorSpec> outputs;
    INFINI_OPS_RETURN_IF_ERROR(
        Run(function, {HandleOf(nullptr), ConfigOf(nullptr), nullptr, &outputs},
            args));
    const Status status = CopyShape(outputs, output, shape, ndim);
    return status.ok() ? status : status.In(function.name);
  });
}

}  // namespace infini::ops::c
