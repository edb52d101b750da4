// cuBLASLt, loaded on first use: it is too large to bundle, and only the GEMMs
// need it.

#ifndef INFINI_OPS_OPS_KERNELS_GEMM_SM80_CUBLAS_LT_LOADER_H_
#define INFINI_OPS_OPS_KERNELS_GEMM_SM80_CUBLAS_LT_LOADER_H_

#include <cublasLt.h>
#include <dlfcn.h>

#include <atomic>
#include <map>
#include <mutex>
#include <string>

#include "infini/ops/runtime/status.h"
#include "platforms/nvidia/host.h"

namespace infini::ops::gpu {

class CublasLt {
 public:
  // A failure is not remembered, since torch may yet bring the library along.
  static StatusOr<const CublasLt*> Load() {
    static std::atomic<const CublasLt*> loaded = nullptr;
    if (const CublasLt* library = loaded) return library;
    INFINI_OPS_ASSIGN_OR_RETURN(file, Open());
    static const CublasLt* const library = new CublasLt(file);
    if (library->missing_) {
      return Failure(StatusCode::kRuntimeError, kFile, " lacks ",
                     library->missing_);
    }
    loaded = library;
    return library;
  }

  // Gives the handle of `device`, which must be the current card.
  cublasStatus_t HandleOf(int device, cublasLtHandle_t* handle) const {
    const std::lock_guard lock(mutex_);
    cublasLtHandle_t& known = handles_[device];
    cublasStatus_t status = CUBLAS_STATUS_SUCCESS;
    if (!known) {
      const vendor::RelaxedCapture may_allocate;
      status = Create(handle);
      if (status == CUBLAS_STATUS_SUCCESS) known = *handle;
    }
    *handle = known;
    return status;
  }

 private:
#if CUBLAS_VER_MAJOR == 12
  static constexpr char kFile[] = "libcublasLt.so.12";
  static constexpr char kPipFolder[] = "nvidia/cublas/lib/";
  static constexpr char kRequirement[] = "nvidia-cublas-cu12>=12.8,<13";
#else
  static constexpr char kFile[] = "libcublasLt.so.13";
  static constexpr char kPipFolder[] = "nvidia/cu13/lib/";
  static constexpr char kRequirement[] = "nvidia-cublas>=13.1,<14";
#endif

  static StatusOr<void*> Open() {
    if (void* file = dlopen(kFile, RTLD_NOW)) return file;
    const std::string reason = dlerror();
    // Where pip puts it, as seen from the Python extension.
    const std::string beside =
        std::string("$ORIGIN/../../") + kPipFolder + kFile;
    if (void* file = dlopen(beside.c_str(), RTLD_NOW)) return file;
    return Failure(StatusCode::kRuntimeError, "could not load cuBLASLt (",
                   reason, "). Run `pip install '", kRequirement,
                   "'`, or add the folder that holds it to LD_LIBRARY_PATH");
  }

  explicit CublasLt(void* file) : file_(file) {}

  void* Find(const char* name) {
    void* const function = dlsym(file_, name);
    if (!function) missing_ = name;
    return function;
  }

  void* file_;
  const char* missing_ = nullptr;
  mutable std::mutex mutex_;
  mutable std::map<int, cublasLtHandle_t> handles_;

 public:
#define INFINI_OPS_FUNCTION(name)        \
  decltype(&cublasLt##name) const name = \
      reinterpret_cast<decltype(&cublasLt##name)>(Find("cublasLt" #name))
  INFINI_OPS_FUNCTION(Create);
  INFINI_OPS_FUNCTION(GetStatusString);
  INFINI_OPS_FUNCTION(Matmul);
  INFINI_OPS_FUNCTION(MatmulAlgoGetHeuristic);
  INFINI_OPS_FUNCTION(MatmulDescInit_internal);
  INFINI_OPS_FUNCTION(MatmulDescSetAttribute);
  INFINI_OPS_FUNCTION(MatmulPreferenceInit_internal);
  INFINI_OPS_FUNCTION(MatmulPreferenceSetAttribute);
  INFINI_OPS_FUNCTION(MatrixLayoutInit_internal);
  INFINI_OPS_FUNCTION(MatrixLayoutSetAttribute);
#undef INFINI_OPS_FUNCTION
};

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_OPS_KERNELS_GEMM_SM80_CUBLAS_LT_LOADER_H_
