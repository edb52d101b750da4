// CUDA as code on the host needs it. A plain C++ compiler reads this too.

#ifndef INFINI_OPS_PLATFORMS_NVIDIA_HOST_H_
#define INFINI_OPS_PLATFORMS_NVIDIA_HOST_H_

#include <cuda.h>
#include <cuda_runtime_api.h>

namespace infini::ops::gpu::vendor {

using Error = cudaError_t;
inline constexpr Error kSuccess = cudaSuccess;

// Also clears the error, so that the caller's next CUDA call does not report
// it.
inline const char* Describe(Error error) {
  cudaGetLastError();
  if (error == cudaErrorInsufficientDriver) {
    return CUDA_VERSION < 13000
               ? "this build needs an NVIDIA driver of release 525 or newer"
               : "this build needs an NVIDIA driver of release 580 or newer; "
                 "one for CUDA 12 (`-C cuda=12`) runs from release 525";
  }
  return cudaGetErrorString(error);
}

// Null if there is no driver.
template <class Function>
Function* DriverFunction(const char* name) {
  void* function = nullptr;
  cudaGetDriverEntryPointByVersion(name, &function, 12000, cudaEnableDefault);
  return reinterpret_cast<Function*>(function);
}

// Makes `device` the thread's current card while it lives. The context is put
// back rather than the card: cudaSetDevice would create one, with its memory,
// on a card that the process never used.
class DeviceGuard {
 public:
  explicit DeviceGuard(int device) : error_(Enter(device)) {}
  DeviceGuard(const DeviceGuard&) = delete;
  DeviceGuard& operator=(const DeviceGuard&) = delete;
  ~DeviceGuard() {
    if (put_back_) put_back_(context_);
  }

  Error error() const { return error_; }

 private:
  Error Enter(int device) {
    static const auto get_context =
        DriverFunction<CUresult(CUcontext*)>("cuCtxGetCurrent");
    static const auto set_context =
        DriverFunction<CUresult(CUcontext)>("cuCtxSetCurrent");
    int current = 0;
    if (const Error error = cudaGetDevice(&current)) return error;
    if (!get_context || !set_context || get_context(&context_))
      return cudaErrorInitializationError;
    if (context_ && current == device) return kSuccess;
    // A thread with no context is on card 0 either way.
    if (context_ || device != 0) put_back_ = set_context;
    return cudaSetDevice(device);
  }

  CUcontext context_ = nullptr;
  CUresult (*put_back_)(CUcontext) = nullptr;
  Error error_;
};

// Returns `work()`, run with `device` as the thread's current card.
template <class Work>
Error OnDevice(int device, Work work) {
  const DeviceGuard guard(device);
  return guard.error() ? guard.error() : work();
}

// Lets this thread allocate and wait while it lives, which would otherwise end
// any stream's capture that is under way.
class RelaxedCapture {
 public:
  RelaxedCapture() { cudaThreadExchangeStreamCaptureMode(&mode_); }
  RelaxedCapture(const RelaxedCapture&) = delete;
  RelaxedCapture& operator=(const RelaxedCapture&) = delete;
  ~RelaxedCapture() { cudaThreadExchangeStreamCaptureMode(&mode_); }

 private:
  cudaStreamCaptureMode mode_ = cudaStreamCaptureModeRelaxed;
};

}  // namespace infini::ops::gpu::vendor

#endif  // INFINI_OPS_PLATFORMS_NVIDIA_HOST_H_
