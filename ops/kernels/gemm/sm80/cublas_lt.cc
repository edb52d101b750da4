#include <cstdint>

#include "ops/kernels/gemm/gpu/blas.h"
#include "ops/kernels/gemm/sm80/cublas_lt_loader.h"
#include "platforms/gpu/errors.h"
#include "platforms/gpu/workspace.h"

namespace infini::ops::gpu {
namespace {

// What NVIDIA advises for Hopper.
constexpr uint64_t kMostWorkspace = 32 << 20;
constexpr uint32_t kFullAlignment = 256;
static_assert(Workspace::kAlignment % kFullAlignment == 0);

cudaDataType TypeOf(DataType dtype) {
  switch (dtype) {
    case DataType::kFloat8E4M3:
      return CUDA_R_8F_E4M3;
    case DataType::kFloat8E5M2:
      return CUDA_R_8F_E5M2;
    case DataType::kFloat16:
      return CUDA_R_16F;
    case DataType::kBFloat16:
      return CUDA_R_16BF;
    case DataType::kFloat32:
      return CUDA_R_32F;
    default:
      return CUDA_R_64F;
  }
}

cublasComputeType_t ComputeTypeOf(const GemmProblem& gemm) {
  if (gemm.dtype == DataType::kFloat64) return CUBLAS_COMPUTE_64F;
  return gemm.dtype == DataType::kFloat32 && gemm.allow_tf32
             ? CUBLAS_COMPUTE_32F_FAST_TF32
             : CUBLAS_COMPUTE_32F;
}

// One call, described on the stack. It keeps the first failure of any step.
class Multiplication {
 public:
  Multiplication(const CublasLt& lt, const BlasCall& call)
      : lt_(lt), call_(call), c_(call.c.value_or(call.out)) {
    DescribeOperation();
    Note(lt_.MatmulPreferenceInit_internal(&wishes_, sizeof(wishes_)));
    // The other schemes round partial sums to the output's dtype.
    Wish(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
         uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});
    const DataType dtype = call.gemm.dtype, out_dtype = call.gemm.out_dtype();
    Describe(call.a, call.float8 ? call.float8->a_dtype : dtype,
             CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, a_layout_);
    Describe(call.b, call.float8 ? call.float8->b_dtype : dtype,
             CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, b_layout_);
    Describe(c_, out_dtype, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES,
             c_layout_);
    Describe(call.out, out_dtype, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES,
             out_layout_);
  }

  // Fails only for want of workspace. The library's verdict is `status()`.
  Status Run() {
    if (!Note(lt_.HandleOf(call_.gemm.device, &handle_)) || !Choose())
      return {};
    const Workspace workspace(call_.gemm.device, choice_.workspaceSize);
    if (workspace.status().ok()) Launch(workspace.data());
    return workspace.status();
  }

  cublasStatus_t status() const { return status_; }

 private:
  bool Note(cublasStatus_t status) {
    if (status_ == CUBLAS_STATUS_SUCCESS) status_ = status;
    return status_ == CUBLAS_STATUS_SUCCESS;
  }

  template <class T>
  void Set(cublasLtMatmulDescAttributes_t attribute, T value) {
    Note(lt_.MatmulDescSetAttribute(&operation_, attribute, &value, sizeof(T)));
  }

  template <class T>
  void Wish(cublasLtMatmulPreferenceAttributes_t attribute, T value) {
    Note(lt_.MatmulPreferenceSetAttribute(&wishes_, attribute, &value,
                                          sizeof(T)));
  }

  bool is_double() const { return call_.gemm.dtype == DataType::kFloat64; }

  void DescribeOperation() {
    Note(lt_.MatmulDescInit_internal(&operation_, sizeof(operation_),
                                     ComputeTypeOf(call_.gemm),
                                     is_double() ? CUDA_R_64F : CUDA_R_32F));
    Set(CUBLASLT_MATMUL_DESC_TRANSA,
        call_.a.transposed ? CUBLAS_OP_T : CUBLAS_OP_N);
    Set(CUBLASLT_MATMUL_DESC_TRANSB,
        call_.b.transposed ? CUBLAS_OP_T : CUBLAS_OP_N);
    if (call_.float8) DescribeScales(*call_.float8);
    if (!call_.bias) return;
    Set(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_BIAS);
    Set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, call_.bias);
  }

  void DescribeScales(const Float8Operands& factors) {
    Set(CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, factors.a_scales);
    Set(CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, factors.b_scales);
    if (!factors.is_outer) return;
    Set(CUBLASLT_MATMUL_DESC_A_SCALE_MODE,
        CUBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F);
    Set(CUBLASLT_MATMUL_DESC_B_SCALE_MODE,
        CUBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F);
  }

  void Describe(const BlasMatrices& matrices, DataType dtype,
                cublasLtMatmulPreferenceAttributes_t alignment,
                cublasLtMatrixLayoutOpaque_t& layout) {
    const GemmProblem& gemm = call_.gemm;
    Note(lt_.MatrixLayoutInit_internal(&layout, sizeof(layout), TypeOf(dtype),
                                       matrices.rows, matrices.columns,
                                       matrices.column_stride));
    const uint64_t bits = reinterpret_cast<uintptr_t>(matrices.data) |
                          matrices.batch_stride * SizeOf(dtype) |
                          kFullAlignment;
    Wish(alignment, static_cast<uint32_t>(bits & -bits));
    if (gemm.batch == 1) return;
    const auto set = [&](cublasLtMatrixLayoutAttribute_t attribute,
                         auto value) {
      Note(lt_.MatrixLayoutSetAttribute(&layout, attribute, &value,
                                        sizeof(value)));
    };
    set(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, static_cast<int32_t>(gemm.batch));
    set(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, matrices.batch_stride);
  }

  bool Choose() {
    Wish(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, kMostWorkspace);
    int found = 0;
    Note(lt_.MatmulAlgoGetHeuristic(handle_, &operation_, &a_layout_,
                                    &b_layout_, &c_layout_, &out_layout_,
                                    &wishes_, 1, &choice_, &found));
    return Note(found ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_NOT_SUPPORTED);
  }

  void Launch(char* workspace) {
    const double doubles[] = {call_.gemm.alpha, call_.c ? call_.gemm.beta : 0};
    const float floats[] = {static_cast<float>(doubles[0]),
                            static_cast<float>(doubles[1])};
    const auto operand = [&](int i) {
      return is_double() ? static_cast<const void*>(&doubles[i]) : &floats[i];
    };
    Note(
        lt_.Matmul(handle_, &operation_, operand(0), call_.a.data, &a_layout_,
                   call_.b.data, &b_layout_, operand(1), c_.data, &c_layout_,
                   call_.out.data, &out_layout_, &choice_.algo, workspace,
                   choice_.workspaceSize,
                   static_cast<cudaStream_t>(HandleScope::current().stream())));
  }

  const CublasLt& lt_;
  const BlasCall& call_;
  BlasMatrices c_;
  cublasStatus_t status_ = CUBLAS_STATUS_SUCCESS;
  cublasLtHandle_t handle_;
  cublasLtMatmulDescOpaque_t operation_;
  cublasLtMatrixLayoutOpaque_t a_layout_, b_layout_, c_layout_, out_layout_;
  cublasLtMatmulPreferenceOpaque_t wishes_;
  cublasLtMatmulHeuristicResult_t choice_;
};

}  // namespace

Status LoadBlas() { return CublasLt::Load().status(); }

size_t BlasWorkspaceSize() { return Workspace::SizeFor(kMostWorkspace); }

StatusOr<bool> RunOnBlas(const BlasCall& call) {
  const CublasLt& lt = **CublasLt::Load();
  const int device = call.gemm.device;
  const vendor::DeviceGuard guard(device);
  if (guard.error())
    return LaunchFailure(device, vendor::Describe(guard.error()));
  Multiplication multiplication(lt, call);
  INFINI_OPS_RETURN_IF_ERROR(multiplication.Run());
  const cublasStatus_t status = multiplication.status();
  if (status == CUBLAS_STATUS_SUCCESS) return true;
  if (status == CUBLAS_STATUS_NOT_SUPPORTED) return false;
  // What a card may say of a float8 type or a kind of scale that it lacks.
  if (call.float8 && (status == CUBLAS_STATUS_ARCH_MISMATCH ||
                      status == CUBLAS_STATUS_INVALID_VALUE))
    return false;
  return LaunchFailure(device, lt.GetStatusString(status));
}

}  // namespace infini::ops::gpu
