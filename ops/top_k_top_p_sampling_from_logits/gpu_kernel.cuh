#include <cstdint>

#include "ops/top_k_top_p_sampling_from_logits/gpu_candidates.cuh"

INFINI_OPS_BEGIN_KERNEL

// A block makes one draw.
template <class T>
__global__ void __launch_bounds__(kThreads) DrawTokens(Draws draws) {
  vendor::GridDependencySync();
  if (!draws.seeded) {
    // A graph keeps the host's entropy, so the clock makes its replays differ.
    __shared__ uint64_t now;
    if (threadIdx.x == 0) now = vendor::Now();
    __syncthreads();
    draws.entropy ^= now;
  }
  int64_t token = 0;
  if (const int64_t row = draws.RowOf(blockIdx.x);
      0 <= row && row < draws.rows) {
    Candidates<T> candidates(draws, row);
    token = draws.Draw(candidates, blockIdx.x, row);
  }
  if (threadIdx.x == 0)
    StoreAs<Schema<Sampling>::kOutDataTypes>(
        token, draws.out.From(blockIdx.x).data, draws.out.dtype);
}

class TopKTopPSamplingFromLogitsKernel final : public Kernel<Sampling> {
 public:
  explicit TopKTopPSamplingFromLogitsKernel(const Args& args) {
    VisitDataType<Sampling::kDataTypes>(args.logits.dtype(), [&](auto dtype) {
      kernel_ = DrawTokens<Element<decltype(dtype)::value>>;
    });
  }

  Status Run(const Args& args) const override {
    if (args.out.size(0) == 0) return {};
    return Launch(args.out.device().index(), kernel_, args.out.size(0),
                  kThreads, Draws(args));
  }

 private:
  void (*kernel_)(Draws) = nullptr;
};

INFINI_OPS_END_KERNEL
