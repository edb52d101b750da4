// GEMMs on a library that copies cuBLAS. The vendor's blas.cuh defines:
//
//   INFINI_OPS_BLAS(name)           Its name for `cublas##name`.
//   INFINI_OPS_BLAS_CONSTANT(name)  Its name for `CUBLAS_##name`.
//   vendor::kBlasTypes              float16, bfloat16, float32 and float64.
//   vendor::kBlasSumTypes           float32 and float64, as compute types.
//
// It may add INFINI_OPS_PREPARE_BLAS(handle), which sets up a new handle, and
// INFINI_OPS_CANNOT_RELAX_CAPTURE.

#include <map>
#include <mutex>
#include <utility>

#include "ops/kernels/gemm/gpu/blas.h"
#include "platforms/gpu/launch.cuh"

// After the adapter.
#include INFINI_OPS_GPU_BLAS

namespace infini::ops::gpu {
namespace {

using BlasHandle = INFINI_OPS_BLAS(Handle_t);
constexpr auto kDone = INFINI_OPS_BLAS_CONSTANT(STATUS_SUCCESS);

// Returns `work()`, which may allocate while a graph is being captured.
template <class Work>
int DespiteCapture(Work work) {
#ifdef INFINI_OPS_CANNOT_RELAX_CAPTURE
  return work();
#else
  auto mode = INFINI_OPS_RUNTIME(StreamCaptureModeRelaxed);
  static_cast<void>(INFINI_OPS_RUNTIME(ThreadExchangeStreamCaptureMode)(&mode));
  const int status = work();
  static_cast<void>(INFINI_OPS_RUNTIME(ThreadExchangeStreamCaptureMode)(&mode));
  return status;
#endif
}

int Create(BlasHandle& handle) {
  BlasHandle made;
  int status = INFINI_OPS_BLAS(Create)(&made);
#ifdef INFINI_OPS_PREPARE_BLAS
  if (status == kDone) status = INFINI_OPS_PREPARE_BLAS(made);
#endif
  if (status == kDone) handle = made;
  return status;
}

int Multiply(BlasHandle handle, const BlasCall& call) {
  const GemmProblem& p = call.gemm;
  const bool is_double = p.dtype == DataType::kFloat64;
  const auto type_of = [&](DataType dtype) {
    return vendor::kBlasTypes[dtype == DataType::kFloat16    ? 0
                              : dtype == DataType::kBFloat16 ? 1
                                                             : 2 + is_double];
  };
  const auto type = type_of(p.dtype), out_type = type_of(p.out_dtype());
  const double doubles[] = {p.alpha, call.c ? p.beta : 0};
  const float floats[] = {static_cast<float>(doubles[0]),
                          static_cast<float>(doubles[1])};
  const auto operand = [&](int i) {
    return is_double ? static_cast<const void*>(&doubles[i]) : &floats[i];
  };
  const auto operation = [](const BlasMatrices& matrices) {
    return matrices.transposed ? INFINI_OPS_BLAS_CONSTANT(OP_T)
                               : INFINI_OPS_BLAS_CONSTANT(OP_N);
  };
  const BlasMatrices &a = call.a, &b = call.b, &out = call.out;
  return INFINI_OPS_BLAS(GemmStridedBatchedEx)(
      handle, operation(a), operation(b), p.m, p.n, p.k, operand(0), a.data,
      type, a.column_stride, a.batch_stride, b.data, type, b.column_stride,
      b.batch_stride, operand(1), out.data, out_type, out.column_stride,
      out.batch_stride, p.batch, vendor::kBlasSumTypes[is_double],
      INFINI_OPS_BLAS_CONSTANT(GEMM_DEFAULT));
}

// A handle owns scratch memory, so each stream has its own.
int MultiplyOnCurrentStream(const BlasCall& call) {
  static std::mutex mutex;
  // Never destroyed: other threads may still call while the process exits.
  static auto& handles = *new std::map<std::pair<int, void*>, BlasHandle>;
  void* const stream = HandleScope::current().stream();
  const std::lock_guard lock(mutex);
  BlasHandle& handle = handles[{call.gemm.device, stream}];
  int status = handle ? kDone : DespiteCapture([&] { return Create(handle); });
  // An address may have passed to a new stream.
  if (status == kDone)
    status =
        INFINI_OPS_BLAS(SetStream)(handle, static_cast<vendor::Stream>(stream));
  return status == kDone ? Multiply(handle, call) : status;
}

}  // namespace

Status LoadBlas() { return {}; }  // It is linked.

size_t BlasWorkspaceSize() { return 0; }

StatusOr<bool> RunOnBlas(const BlasCall& call) {
  // It adds only to what `out` holds.
  if (call.bias || (call.c && call.c->data != call.out.data)) return false;
  const int device = call.gemm.device;
  int status = kDone;
  const vendor::Error error = vendor::OnDevice(device, [&] {
    status = MultiplyOnCurrentStream(call);
    return vendor::kSuccess;
  });
  if (error != vendor::kSuccess)
    return LaunchFailure(device, vendor::Describe(error));
  if (status == kDone) return true;
  return Failure(StatusCode::kRuntimeError, "BLAS failed on GPU ", device,
                 " with status ", status, "; implementation 1 does without it");
}

}  // namespace infini::ops::gpu
