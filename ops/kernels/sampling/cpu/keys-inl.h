// Numbers of any dtype as integers that compare as torch ranks them: NaN above
// infinity, and -0 equal to 0. A key is an int64 for a dtype of 8 bytes, and
// else an int32.

#if defined(INFINI_OPS_OPS_KERNELS_SAMPLING_CPU_KEYS_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef INFINI_OPS_OPS_KERNELS_SAMPLING_CPU_KEYS_INL_H_
#undef INFINI_OPS_OPS_KERNELS_SAMPLING_CPU_KEYS_INL_H_
#else
#define INFINI_OPS_OPS_KERNELS_SAMPLING_CPU_KEYS_INL_H_
#endif

#include <algorithm>
#include <cstdint>

#include "platforms/cpu/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace infini::ops::cpu::HWY_NAMESPACE {

template <class Key>
HWY_INLINE Vector<Key> KeysOf(Vector<hwy::MakeFloat<Key>> x) {
  const Tag<Key> tag;
  const Vector<Key> bits = hn::BitCast(tag, x);
  const Vector<Key> most = hn::Set(tag, hwy::LimitsMax<Key>());
  return Select(hn::RebindMask(tag, hn::IsNaN(x)), most,
                hn::IfNegativeThenElse(bits, hn::Neg(bits & most), bits));
}

template <class Key>
void LoadKeys(const View1D& from, int64_t count, Key* keys) {
  if (!IsFloat(from.dtype)) {
    return Convert(from,
                   {reinterpret_cast<char*>(keys), sizeof(Key),
                    sizeof(Key) == 8 ? DataType::kInt64 : DataType::kInt32},
                   count);
  }
  Buffer buffer;
  for (int64_t start = 0; start < count; start += kBlock) {
    const int64_t length = std::min(kBlock, count - start);
    const auto* block = AsArray<kDataTypeOf<hwy::MakeFloat<Key>>>(
        from.From(start), length, buffer);
    ForEachVector<kLanes<Key>>(
        length, [&](int64_t i, int64_t lanes) INFINI_OPS_INLINE_LAMBDA {
          Store(KeysOf<Key>(Load(block + i, lanes)), keys + start + i, lanes);
        });
  }
}

}  // namespace infini::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // INFINI_OPS_OPS_KERNELS_SAMPLING_CPU_KEYS_INL_H_
