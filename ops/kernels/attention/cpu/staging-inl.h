// Copies queries, keys and values from any dtype and layout to arrays that the
// dot products can read.

#if defined(INFINI_OPS_OPS_KERNELS_ATTENTION_CPU_STAGING_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef INFINI_OPS_OPS_KERNELS_ATTENTION_CPU_STAGING_INL_H_
#undef INFINI_OPS_OPS_KERNELS_ATTENTION_CPU_STAGING_INL_H_
#else
#define INFINI_OPS_OPS_KERNELS_ATTENTION_CPU_STAGING_INL_H_
#endif

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "ops/kernels/attention/cpu/schedule.h"
#include "ops/kernels/attention/scaled_latent.h"
#include "platforms/cpu/float8-inl.h"

INFINI_OPS_BEGIN_KERNEL

// As Convert, to an array, and faster from float8.
HWY_NOINLINE void Stage(const View1D& from, const View1D& to, int64_t count) {
  const bool is_float = to.dtype == DataType::kFloat32;
  if (!IsFloat8(from.dtype) || !(is_float || to.dtype == DataType::kBFloat16))
    return Convert(from, to, count);
  Buffer buffer;
  for (int64_t start = 0; start < count; start += kBlock) {
    const int64_t size = std::min(kBlock, count - start);
    const uint8_t* const codes = AsArray<DataType::kUInt8>(
        {from.From(start).data, from.stride, DataType::kUInt8}, size, buffer);
    char* const out = to.From(start).data;
    is_float
        ? WidenFloat8(codes, from.dtype, size, 1, reinterpret_cast<float*>(out))
        : WidenFloat8(codes, from.dtype, size,
                      reinterpret_cast<hwy::bfloat16_t*>(out));
  }
}

// Stages the first `count` elements of a ScaledLatent. Bytes lie `step` apart.
HWY_NOINLINE void StageLatent(char* from, int64_t step, const View1D& to,
                              int64_t count) {
  using L = ScaledLatent;
  Buffer buffer;
  const uint8_t* const bytes = AsArray<DataType::kUInt8>(
      {from, step, DataType::kUInt8}, L::kBytes, buffer);
  HWY_ALIGN float apart[L::kLatentSize + L::kRopeSize];
  float* const floats = to.dtype == DataType::kFloat32
                            ? reinterpret_cast<float*>(to.data)
                            : apart;
  float scales[L::kGroups];
  std::memcpy(scales, bytes + L::kScalesOffset, sizeof(scales));
  for (int i = 0; i < L::kLatentSize; i += L::kGroupSize) {
    WidenFloat8(bytes + i, DataType::kFloat8E4M3, L::kGroupSize,
                scales[i / L::kGroupSize], floats + i);
  }
  const auto* const rope =
      reinterpret_cast<const hwy::bfloat16_t*>(bytes + L::kRopeOffset);
  for (int64_t i = 0; i < count - L::kLatentSize; i += kLanes<float>)
    hn::StoreU(Load(rope + i), Tag<float>(), floats + L::kLatentSize + i);
  if (floats == apart) Convert(ViewOf(apart), to, count);
}

HWY_INLINE void StageQuery(const Attention& attention,
                           const AttentionTask& task, int64_t row,
                           const View1D& to) {
  Stage({task.At(attention.q, row), attention.q.element_stride,
         attention.q_dtype},
        to, attention.head_size);
}

// The keys or the values. A line is one of them, or null if it has no place.
class CacheLines {
 public:
  static CacheLines Keys(const Attention& attention) {
    return {attention, attention.k, attention.head_size};
  }
  static CacheLines Values(const Attention& attention) {
    return {attention, attention.v, attention.value_size};
  }

  int64_t size() const { return size_; }

  bool AreArraysOf(DataType dtype) const {
    return !are_latents_ && dtype_ == dtype &&
           tensor_.element_stride == SizeOf(dtype);
  }

  char* At(KeyPlace place, int64_t head) const {
    return place.page < 0 ? nullptr
                          : tensor_.At(place.page, place.position, head);
  }

  void Prefetch(const char* line) const {
    if (line) PrefetchRun(line, bytes_);
  }

  // A null line reads as zeros.
  HWY_INLINE void StageLine(char* line, const View1D& to) const {
    if (!line) {
      std::memset(to.data, 0, size_ * to.stride);
    } else if (AreArraysOf(to.dtype)) {
      const auto* const from = reinterpret_cast<uint8_t*>(line);
      auto* const bytes = reinterpret_cast<uint8_t*>(to.data);
      ForEachVector<kLanes<uint8_t>>(
          bytes_, [&](int64_t i, int64_t lanes) INFINI_OPS_INLINE_LAMBDA {
            Store(Load(from + i, lanes), bytes + i, lanes);
          });
    } else if (are_latents_) {
      StageLatent(line, tensor_.element_stride, to, size_);
    } else {
      Stage({line, tensor_.element_stride, dtype_}, to, size_);
    }
  }

 private:
  CacheLines(const Attention& attention, const Strided& tensor, int64_t size)
      : tensor_(tensor),
        size_(size),
        dtype_(attention.kv_dtype),
        are_latents_(attention.are_scaled_latents),
        bytes_(are_latents_ ? ScaledLatent::kBytes : size * SizeOf(dtype_)) {}

  Strided tensor_;
  int64_t size_;
  DataType dtype_;
  bool are_latents_;
  int64_t bytes_;
};

INFINI_OPS_END_KERNEL

#endif  // INFINI_OPS_OPS_KERNELS_ATTENTION_CPU_STAGING_INL_H_
