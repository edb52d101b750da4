// The ways to multiply and add along a dot product, for the kernels that are
// made of them. Each works on words: the elements that one lane takes a step.

#if defined(INFINI_OPS_PLATFORMS_CPU_DOT_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef INFINI_OPS_PLATFORMS_CPU_DOT_INL_H_
#undef INFINI_OPS_PLATFORMS_CPU_DOT_INL_H_
#else
#define INFINI_OPS_PLATFORMS_CPU_DOT_INL_H_
#endif

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "platforms/cpu/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace infini::ops::cpu::HWY_NAMESPACE {

// A word is one element, widened.
template <DataType kDtype>
struct WideningDot {
  using T = Element<kDtype>;
  using Sum = hn::TFromD<Tag<T>>;  // Also the type that words are stored as.
  using V = Vector<T>;

  // Does the same on words, and so shares its compiled code.
  using OnWords = WideningDot<kDataTypeOf<Sum>>;

  static constexpr DataType kInMemory = kDtype;
  static constexpr DataType kInWord = kDataTypeOf<Sum>;
  static constexpr int64_t kPerWord = 1;
  static constexpr int64_t kPerVector = kLanes<T>;

  // The lanes past `count` elements are zero.
  static HWY_INLINE V LoadWords(const T* from, size_t count = kPerVector) {
    return Load(from, count);
  }
  static HWY_INLINE V MulAdd(V a, V b, V sum) { return hn::MulAdd(a, b, sum); }
};

#if HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM_A64
// A word is two bfloat16, for the processor's own instruction. That takes
// subnormal numbers for zero, and Arm's rounds its sums to odd.
struct PairedDot {
  using T = hwy::bfloat16_t;
  using Sum = float;
  using V = Vector<float>;
  using OnWords = PairedDot;

  static constexpr DataType kInMemory = DataType::kBFloat16;
  static constexpr DataType kInWord = DataType::kBFloat16;
  static constexpr int64_t kPerWord = 2;
  static constexpr int64_t kPerVector = 2 * kLanes<float>;

  static HWY_INLINE V LoadWords(const T* from, size_t count = kPerVector) {
    return hn::BitCast(Tag<float>(),
                       Load(reinterpret_cast<const uint16_t*>(from), count));
  }

  // In assembly, since an intrinsic would need all kernels compiled for one
  // more instruction set.
  static HWY_INLINE V MulAdd(V a, V b, V sum) {
#if HWY_ARCH_ARM_A64
    asm(INFINI_OPS_ALLOW_ARM_DOTS "bfdot %0.4s, %1.8h, %2.8h"
        : "+w"(sum.raw)
        : "w"(a.raw), "w"(b.raw));
#else
    asm("vdpbf16ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
#endif
    return sum;
  }
};
#endif

// A word is two int8, widened to 16 bits. AVX2's product of bytes would
// saturate.
struct Int16Dot {
  using T = int8_t;
  using Sum = int32_t;
  using V = Vector<Sum>;
  using OnWords = Int16Dot;

  static constexpr DataType kInMemory = DataType::kInt8;
  static constexpr DataType kInWord = DataType::kInt16;
  static constexpr int64_t kPerWord = 2;
  static constexpr int64_t kPerVector = kLanes<int16_t>;

  static HWY_INLINE V LoadWords(const T* from, size_t count = kPerVector) {
    const hn::Rebind<T, Tag<int16_t>> stored;
    const auto bytes = count == kPerVector ? hn::LoadU(stored, from)
                                           : hn::LoadN(stored, from, count);
    return hn::BitCast(Tag<Sum>(), hn::PromoteTo(Tag<int16_t>(), bytes));
  }
  static HWY_INLINE V MulAdd(V a, V b, V sum) {
    const Tag<int16_t> halves;
    return sum + hn::WidenMulPairwiseAdd(Tag<Sum>(), hn::BitCast(halves, a),
                                         hn::BitCast(halves, b));
  }
};

#if HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM_A64
// A word is four int8. VNNI takes one operand unsigned, so MulAdd multiplies
// `a + 128` by `b`, and the caller subtracts Excess. AMX and Arm's SDOT have no
// such excess.
struct ByteDot {
  using T = int8_t;
  using Sum = int32_t;
  using V = Vector<Sum>;
  using OnWords = ByteDot;

  static constexpr DataType kInMemory = DataType::kInt8;
  static constexpr DataType kInWord = DataType::kInt8;
  static constexpr int64_t kPerWord = 4;
  static constexpr int64_t kPerVector = kLanes<T>;

  static HWY_INLINE V LoadWords(const T* from, size_t count = kPerVector) {
    return hn::BitCast(Tag<Sum>(), Load(from, count));
  }
  static HWY_INLINE V MulAdd(V a, V b, V sum) {
#if HWY_ARCH_ARM_A64
    asm(INFINI_OPS_ALLOW_ARM_DOTS "sdot %0.4s, %1.16b, %2.16b"
        : "+w"(sum.raw)
        : "w"(a.raw), "w"(b.raw));
#else
    a ^= hn::BitCast(Tag<Sum>(), hn::SignBit(Tag<T>()));
    asm("vpdpbusd %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
#endif
    return sum;
  }

  // What a dot product with `b` has too much: its product with zeros.
  static Sum Excess(const T* b, int64_t length) {
    if (HWY_ARCH_ARM_A64) return 0;
    const V zero = hn::Zero(Tag<Sum>());
    V sum = zero;
    ForEachVector<kPerVector>(
        length, [&](int64_t i, int64_t count) INFINI_OPS_INLINE_LAMBDA {
          sum += MulAdd(zero, LoadWords(b + i, count), zero);
        });
    return hn::ReduceSum(Tag<Sum>(), sum);
  }
};
#endif

// Whether AMX takes such words.
template <class Dot>
inline constexpr bool kSuitsAmx =
    Dot::kInWord == DataType::kBFloat16 || Dot::kInWord == DataType::kInt8;

template <class Dot>
bool UsesAmx() {
  return kSuitsAmx<Dot> && HasAmx();
}

// Returns `visit(dot)`, with the fastest dot for a float `dtype`.
template <class Visit>
auto VisitDot(DataType dtype, Visit visit) {
  switch (dtype) {
    case DataType::kFloat16:
      return visit(WideningDot<DataType::kFloat16>());
    case DataType::kBFloat16:
#if HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM_A64
      if (HasBFloat16Dot()) return visit(PairedDot());
#endif
      return visit(WideningDot<DataType::kBFloat16>());
    case DataType::kFloat32:
      return visit(WideningDot<DataType::kFloat32>());
    default:
      return visit(WideningDot<DataType::kFloat64>());
  }
}

// Calls `visit` with `count`, from 1 to `kMost`, as a std::integral_constant.
template <int kMost, class Visit>
HWY_INLINE void VisitCount(int64_t count, Visit visit) {
  if constexpr (kMost > 1) {
    if (count < kMost) return VisitCount<kMost - 1>(count, visit);
  }
  visit(std::integral_constant<int, kMost>());
}

// How many vectors wide a tile of sums can be, and stay in registers.
inline constexpr int kTileVectors = HWY_TARGET <= HWY_AVX3 ? 4 : 2;

}  // namespace infini::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // INFINI_OPS_PLATFORMS_CPU_DOT_INL_H_
