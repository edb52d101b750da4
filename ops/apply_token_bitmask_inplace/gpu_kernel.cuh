#include <cmath>
#include <cstdint>

#include "ops/apply_token_bitmask_inplace/extent.h"
#include "platforms/gpu/element.cuh"
#include "platforms/gpu/pack.cuh"
#include "platforms/portable/arrays.h"

INFINI_OPS_BEGIN_KERNEL

constexpr int kThreads = 256;
constexpr int kPacks = 2;  // Of a thread.

struct Problem {
  View2D logits;
  View2D bitmask;
  View1D indices;
  int64_t rows;
  int64_t tokens;
  int64_t slices;  // Of a row.
  int64_t tasks;
  bool is_small;  // It then ends sooner if no load waits for the mask.
};

// A block takes a slice of a row. A pack is read only if it is partly allowed,
// and written only if it is partly forbidden. Two blocks that get the same row
// write the same values.
template <class T>
__global__ void __launch_bounds__(kThreads) MaskLogits(const Problem problem) {
  constexpr int kSize = kPackSize<T>, kStep = kThreads * kSize;
  constexpr uint32_t kAll = (1 << kSize) - 1;
  const T forbidden = CastTo<T>(-INFINITY);
  vendor::GridDependencySync();
  for (int64_t task = blockIdx.x; task < problem.tasks; task += gridDim.x) {
    const int64_t place = task / problem.slices;
    const int64_t row =
        problem.indices.data ? IndexAt(problem.indices, place) : place;
    if (row < 0 || row >= problem.rows) continue;
    const uint64_t first =
        (task - place * problem.slices) * kPacks * kStep + threadIdx.x * kSize;
    const View1D logits = problem.logits[row].From(first);
    const int64_t count = problem.tokens - first;
    uint32_t allowed[kPacks];
#pragma unroll
    for (int i = 0; i < kPacks; ++i) {
      const View1D word =
          problem.bitmask[row].From((first + i * kStep) / kTokensPerWord);
      allowed[i] = i * kStep < count ? ReadAt<uint32_t>(word.data) : ~0u;
    }
    const auto is_pack = [&](int i) {
      return StartsWithPack<T, kSize>(logits, count - i * kStep);
    };
    Pack<T> packs[kPacks] = {};
    const auto load = [&](int i) {
      if (is_pack(i)) packs[i] = Pack<T>::Load(logits.From(i * kStep).data);
    };
#pragma unroll
    for (int i = 0; i < kPacks; ++i)
      if (problem.is_small) load(i);
#pragma unroll
    for (int i = 0; i < kPacks; ++i) {
      allowed[i] = allowed[i] >> first % kTokensPerWord & kAll;
      if (!problem.is_small && allowed[i] != 0 && allowed[i] != kAll) load(i);
    }
#pragma unroll
    for (int i = 0; i < kPacks; ++i) {
      if (allowed[i] == kAll) continue;
      const View1D to = logits.From(i * kStep);
      if (is_pack(i)) {
        const Pack<T> pack = packs[i].Now();
        Pack<T>::From([&](int k) {
          return allowed[i] >> k & 1 ? pack[k] : forbidden;
        }).Store(to.data);
        continue;
      }
#pragma unroll
      for (int k = 0; k < kSize; ++k) {
        if (i * kStep + k < count && !(allowed[i] >> k & 1))
          WriteAt(to.From(k).data, forbidden);
      }
    }
  }
}

class ApplyTokenBitmaskInplaceKernel final
    : public Kernel<ApplyTokenBitmaskInplace> {
 public:
  explicit ApplyTokenBitmaskInplaceKernel(const Args& args) {
    VisitDataType<ApplyTokenBitmaskInplace::kDataTypes>(
        args.logits.dtype(), [&](auto dtype) {
          kernel_ = MaskLogits<Element<decltype(dtype)::value>>;
        });
  }

  Status Run(const Args& args) const override {
    const int64_t rows = SharedRows(args);
    const int64_t tokens = args.vocab_size.value_or(SharedTokens(args));
    const int64_t slices = DivideUp(tokens * SizeOf(args.logits.dtype()),
                                    kThreads * kPacks * kPackBytes);
    const int64_t tasks =
        slices * (args.indices.defined() ? args.indices.size(0) : rows);
    if (tasks == 0) return {};
    constexpr int64_t kFewTasks = 512;
    // A vector has only row 0, so it needs no stride.
    return Launch(args.logits.device().index(), kernel_, GridFor(tasks),
                  kThreads,
                  Problem{View2D::Of(args.logits), View2D::Of(args.bitmask),
                          View1D::Along(args.indices), rows, tokens, slices,
                          tasks, tasks <= kFewTasks});
  }

 private:
  void (*kernel_)(Problem) = nullptr;
};

INFINI_OPS_END_KERNEL
