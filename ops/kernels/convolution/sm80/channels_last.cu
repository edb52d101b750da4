#include "ops/kernels/convolution/sm80/channels_last.cuh"

#include <cstdint>

namespace infini::ops::gpu {
namespace {

using Factor = ChannelsLast::Factor;

constexpr int kThreads = 256, kSize = kPackSize<uint16_t>;

// Two neighbouring threads have a run of channels at one place, and take its
// packs in turns. So both the reads and the writes fill whole sectors.
constexpr int kPacksEach = 4, kRun = 2 * kPacksEach * kSize;

constexpr int64_t ThreadsFor(const Factor& factor) {
  return 2 * factor.groups * factor.places() * DivideUp(factor.channels, kRun);
}

__global__ void __launch_bounds__(kThreads)
    GatherChannels(const __grid_constant__ Factor factor, char* const to) {
  const int64_t places = factor.places();
  const int64_t volume = places / factor.items;
  const int64_t runs = DivideUp(factor.channels, kRun);
  vendor::GridDependencySync();
  for (int64_t i = int64_t{blockIdx.x} * kThreads + threadIdx.x;
       i < ThreadsFor(factor); i += int64_t{gridDim.x} * kThreads) {
    const int64_t within = i / 2 % volume, run = i / 2 / volume % runs;
    const int64_t item = i / 2 / volume / runs;  // Among those of all groups.
    Place place = Place::At(within, factor.sizes);
    place.outer = item % factor.items;
    const int64_t first = run * kRun + i % 2 * kSize;
    const View1D from{factor.volumes.Of(item / factor.items, first) +
                          factor.volumes.OffsetOf(place),
                      factor.volumes.line_stride};
    Pack<uint16_t> packs[kPacksEach];
#pragma unroll
    for (int n = 0; n < kPacksEach; ++n) {
      if (first + 2 * n * kSize >= factor.channels) continue;
      packs[n] = Pack<uint16_t>::From([&](int k) {
        return ReadAt<uint16_t>(from.From(2 * n * kSize + k).data);
      });
    }
    char* const own =
        to + ((item * volume + within) * factor.channels + first) *
                 ChannelsLast::kElement;
#pragma unroll
    for (int n = 0; n < kPacksEach; ++n) {
      if (first + 2 * n * kSize < factor.channels)
        packs[n].Store(own + 2 * n * kPackBytes);
    }
  }
}

Status Gather(const Factor& factor, char* to, Device device) {
  return Launch(device.index(), GatherChannels,
                GridFor(DivideUp(ThreadsFor(factor), kThreads)), kThreads,
                factor, to);
}

}  // namespace

Status ChannelsLast::CopyTo(char* room, ConvProblem& c) const {
  if (weight_bytes_ > 0) {
    INFINI_OPS_RETURN_IF_ERROR(Gather(weight_, room + input_bytes_, c.device));
    c.weight = Swapped(weight_.Dense(room + input_bytes_));
  }
  if (input_bytes_ == 0) return {};
  c.input = input_.Dense(room);
  return Gather(input_, room, c.device);
}

}  // namespace infini::ops::gpu
