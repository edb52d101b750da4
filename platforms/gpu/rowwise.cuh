// The GPU's side of platforms/portable/rowwise.h.

#ifndef INFINI_OPS_PLATFORMS_GPU_ROWWISE_CUH_
#define INFINI_OPS_PLATFORMS_GPU_ROWWISE_CUH_

#include <algorithm>
#include <array>
#include <cstdint>

#include "platforms/gpu/indexer.cuh"
#include "platforms/gpu/rows.cuh"

namespace infini::ops::gpu {

template <class Row, class Program>
__global__ void __launch_bounds__(kMaxRowThreads)
    RunRows(Program program, Indexer<2> rows, RowStrips strips) {
  const uint32_t index = blockIdx.x * blockDim.y + threadIdx.y;
  const Addresses<2> addresses = rows(index);
  strips.out.data = addresses[0];
  strips.input.data = addresses[1];
  // Threads past the last row get an empty one, since their warp needs them.
  if (index >= rows.size()) strips.width = 0;
  vendor::AwaitEarlierKernels();
  Row row(strips);
  program(row);
}

template <class Program, const DataTypeSet& kDtypes>
class Rowwise {
 public:
  Rowwise(const Tensor& out, const Tensor& input, const Tensor&)
      : rows_(std::array{&out, &input}, 1),
        device_(out.device().index()),
        packs_(DivideUp(input.size(-1) * SizeOf(input.dtype()), kPackBytes)),
        block_(BlockFor(packs_)) {}

  Status operator()(const Program& program, const Tensor& out,
                    const Tensor& input, const Tensor& weight) const {
    if (packs_ == 0) return {};
    const Strip absent{nullptr, 0, input.dtype()};
    const RowStrips first{input.size(-1), Strip::FirstRow(out),
                          Strip::FirstRow(input),
                          Strip::FirstRow(weight, absent)};
    return ForEachPiece(
        rows_, std::array{out.data(), input.data()}, [&](const Piece& piece) {
          RowKernel kernel = nullptr;
          VisitDataType<kDtypes>(input.dtype(), [&](auto dtype) {
            kernel = Choose<decltype(dtype)::value>(piece, first);
          });
          return Launch(device_, kernel, DivideUp(piece.size(), block_.y),
                        block_, program, Indexer<2>(piece), first);
        });
  }

 private:
  using RowKernel = void (*)(Program, Indexer<2>, RowStrips);

  static constexpr int kMaxHeldPacks = 8;

  // Depends on the width alone, since it fixes the order of a row's sums.
  static dim3 BlockFor(int64_t packs) {
    constexpr int kWarp = vendor::kWarpWidth;
    constexpr int kNarrowRowsThreads = 128;
    // While one block of a multiprocessor sums, another can then load or store.
    constexpr int kPreferredMax = kMaxRowThreads / 2;
    const int64_t wanted = DivideUp(packs, 2);
    if (packs > kPreferredMax * kMaxHeldPacks) return kMaxRowThreads;
    if (wanted > kWarp)
      return std::min<int64_t>(DivideUp(wanted, kWarp) * kWarp, kPreferredMax);
    unsigned threads = 1;
    while (threads < wanted) threads *= 2;
    return {threads, kNarrowRowsThreads / threads};
  }

  template <DataType kDtype>
  RowKernel Choose(const Piece& piece, const RowStrips& first) const {
    using T = Element<kDtype>;
    const Strip& weight = first.weight;
    const bool rows_fit =
        first.width % kPackSize<T> == 0 && packs_ <= kMaxHeldPacks * block_.x &&
        first.out.stride == sizeof(T) && piece.IsAligned(0, kPackBytes) &&
        first.input.stride == sizeof(T) && piece.IsAligned(1, kPackBytes);
    const bool weight_fits =
        !weight.data ||
        (weight.stride == SizeOf(weight.dtype) &&
         reinterpret_cast<uintptr_t>(weight.data) % kPackBytes == 0);
    if (rows_fit && weight_fits) {
      if (weight.dtype == kDtype) return ChooseHeld<T, T>();
      if (weight.dtype == ComputeTypeOf(kDtype))
        return ChooseHeld<T, Compute<T>>();
    }
    return RunRows<StreamedRow<T>, Program>;
  }

  template <class T, class W>
  RowKernel ChooseHeld() const {
    if (packs_ <= 2 * block_.x) return RunRows<HeldRow<T, W, 2>, Program>;
    if (packs_ <= 4 * block_.x) return RunRows<HeldRow<T, W, 4>, Program>;
    return RunRows<HeldRow<T, W, kMaxHeldPacks>, Program>;
  }

  Loop rows_;
  int device_;
  int64_t packs_;
  dim3 block_;
};

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_PLATFORMS_GPU_ROWWISE_CUH_
