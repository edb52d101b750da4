// A prefill's two GEMMs on AMX, for bfloat16. A float32 weight is exactly the
// sum of three bfloat16, so the values are multiplied by each, and no bit of it
// is lost.

// No include guard: attend.cc reads this once per instruction set.
#include <cstdint>

#include "ops/kernels/attention/cpu/scores-inl.h"
#include "ops/kernels/attention/cpu/staged_block-inl.h"
#include "platforms/cpu/amx_tiles.h"

#if HWY_TARGET == HWY_AVX3 && INFINI_OPS_COMPILES_AMX
INFINI_OPS_BEGIN_KERNEL

class AmxGemms {
 public:
  using Dot = PairedDot;
  using V = Vector<float>;

  static constexpr int64_t kWidth = 2 * amx::kSide;
  // Starting and storing the tiles costs more than a block's leaving the L1
  // cache.
  static constexpr int64_t kKeys = 256;
  static constexpr int64_t kKeyStep = 2 * amx::kSide;
  static constexpr int64_t kElementStep = kAmxRows;
  static constexpr int64_t kWeightWords = 3 * kKeys / 2 * kWidth;

  // Every tile is whole, so one configuration serves a task.
  struct Scope {
    Scope() { amx::Configure(kAmxRows, amx::kSide); }
    ~Scope() { amx::Release(); }
  };

  AmxGemms(const Attention& attention, Arena& arena)
      : value_size_(attention.value_size),
        height_(RoundUp(value_size_, kElementStep)),
        block_(attention, kKeys, arena),
        columns_(arena.Take<float>(height_ * kColumnStride)),
        block_sums_(arena.Take<float>(kAmxRows * kWidth)) {}

  void Stage(const AttentionTask& task, KeyRange block) {
    block_.Stage(task, block);
    are_regular_ = PackValues(block.end - block.begin);
  }

  void MultiplyKeys(int64_t first, float* queries, Panel<float> scores) const {
    for (int64_t key = 0; key < scores.depth; key += kAmxRows) {
      Multiply<1>(block_.keys().From(first + key), block_.keys().depth(),
                  {{queries, scores.width}}, scores.width,
                  scores.data + key * scores.width);
    }
  }

  bool AreSurelyFinite(int64_t, int64_t) const { return are_regular_; }

  // The words of the high and middle parts take the two scores' places, and
  // those of the low parts lie a block further on.
  static HWY_INLINE void StoreWeights(V first, V second, float* weights,
                                      int64_t pair, int64_t width) {
    const Tag<float> tag;
    float* const to = weights + 2 * pair * width;
    hn::Store(Pair(first, second), tag, to);
    first -= Truncated(first);
    second -= Truncated(second);
    hn::Store(Pair(first, second), tag, to + width);
    hn::Store(Pair(first - Truncated(first), second - Truncated(second)), tag,
              weights + kLowParts + pair * width);
  }

  HWY_NOINLINE void AddValues(int64_t first, Panel<float> weights,
                              const float* biases, const float* shrinks,
                              float* sums) const {
    const Tag<float> tag;
    const int64_t width = weights.width;
    const int64_t pairs = RoundUp(weights.depth, kKeyStep) / 2;
    for (int64_t pair = DivideUp(weights.depth, 2); pair < pairs; ++pair) {
      for (int64_t lane = 0; lane < width; lane += kLanes<float>)
        StoreWeights(hn::Zero(tag), hn::Zero(tag), weights.data + lane, pair,
                     width);
    }
    const Operand parts[] = {{weights.data + kLowParts, width},
                             {weights.data + width, 2 * width},
                             {weights.data, 2 * width}};
    // A block is summed apart, so that a large total rounds only once a block.
    float* const block_sums = block_sums_;
    for (int64_t element = 0; element < height_; element += kAmxRows) {
      float* const to = sums + element * width;
      const float* const columns =
          columns_ + element * kColumnStride + first / 2;
      Multiply({reinterpret_cast<const char*>(columns),
                kColumnStride * amx::kWord, amx::kWord},
               pairs, parts, width, block_sums);
      for (int64_t lane = 0; lane < width; lane += kLanes<float>) {
        const V shrink = hn::Load(tag, shrinks + lane);
        HWY_UNROLL(4)
        for (int64_t i = lane; i < kAmxRows * width; i += width)
          hn::Store(MulAdd(shrink, hn::Load(tag, to + i),
                           hn::Load(tag, block_sums + i)),
                    tag, to + i);
      }
    }
    if (!are_regular_) AddIrregularValues(first, weights, biases, sums);
  }

 private:
  static constexpr int64_t kBlockPairs = kKeys / 2;
  // An odd number of cache lines, so that a tile spreads over the cache.
  static constexpr int64_t kColumnStride = kBlockPairs + amx::kSide;
  static constexpr int64_t kLowParts = kKeys * kWidth;

  // Operand B, with `stride` words from one word of its lines to the next.
  struct Operand {
    const float* data;
    int64_t stride;
  };

  // Sets `sums` to kAmxRows `rows` of `depth` words, times the sum of `parts`.
  template <int kParts>
  static HWY_INLINE void Multiply(Words rows, int64_t depth,
                                  const Operand (&parts)[kParts], int64_t width,
                                  float* sums) {
    using amx::kSide, amx::kWord, amx::kSums, amx::kRows, amx::kPanel;
    const bool is_wide = width > kSide;
    amx::Clear<kSums>();
    amx::Clear<kSums + 1>();
    amx::Clear<kSums + 2>();
    amx::Clear<kSums + 3>();
    for (int64_t word = 0; word < depth; word += kSide) {
      amx::Stream<kRows>(rows.data + word * kWord, rows.stride);
      amx::Stream<kRows + 1>(rows.From(kSide).data + word * kWord, rows.stride);
      HWY_UNROLL(3)
      for (const auto [data, stride] : parts) {
        amx::Load<kPanel>(data + word * stride, stride * kWord);
        amx::AddProduct<0, 0>();
        amx::AddProduct<1, 0>();
        if (!is_wide) continue;
        amx::Load<kPanel + 1>(data + word * stride + kSide, stride * kWord);
        amx::AddProduct<0, 1>();
        amx::AddProduct<1, 1>();
      }
    }
    amx::Store<kSums>(sums, width * kWord);
    amx::Store<kSums + 2>(sums + kSide * width, width * kWord);
    if (!is_wide) return;
    amx::Store<kSums + 1>(sums + kSide, width * kWord);
    amx::Store<kSums + 3>(sums + kSide * width + kSide, width * kWord);
  }

  static HWY_INLINE V Truncated(V x) {
    return x & hn::BitCast(Tag<float>(), hn::Set(Tag<uint32_t>(), 0xFFFF0000));
  }

  // Returns words of two bfloat16, each truncated.
  static HWY_INLINE V Pair(V first, V second) {
    const auto low = hn::ShiftRight<16>(hn::BitCast(Tag<uint32_t>(), first));
    return hn::BitCast(Tag<float>(), low) | Truncated(second);
  }

  // Returns the weights of `key` that StoreWeights was given.
  static HWY_INLINE V LoadWeights(const float* weights, int64_t key,
                                  int64_t width) {
    const auto part = [&](const float* words) INFINI_OPS_INLINE_LAMBDA {
      const auto pair = hn::BitCast(Tag<uint32_t>(), Load(words));
      return Truncated(
          hn::BitCast(Tag<float>(), key % 2 ? pair : hn::ShiftLeft<16>(pair)));
    };
    const float* const high = weights + key / 2 * 2 * width;
    return part(high) + part(high + width) +
           part(weights + kLowParts + key / 2 * width);
  }

  // The others are left to vector registers. A part of zero would turn an
  // infinity into NaN, and AMX would flush a tiny value's products to zero.
  static HWY_INLINE auto IsRegular(V value) {
    const auto is_large = hn::Abs(value) >= Splat<V>(0x1p-96);
    return hn::Or(hn::And(is_large, hn::IsFinite(value)), value == Splat<V>(0));
  }

  // Returns a vector of a value's elements, with zeros past its end.
  HWY_INLINE V LoadValue(int64_t key, int64_t element) const {
    const auto* const value =
        reinterpret_cast<const Dot::T*>(block_.values()[key]);
    return Load(value + element,
                Clamped(value_size_ - element, 0, kLanes<float>));
  }

  // Transposes the regular values, and returns whether all are.
  HWY_NOINLINE bool PackValues(int64_t count) const {
    const Tag<float> tag;
    auto are_regular = hn::SetMask(tag, true);
    HWY_ALIGN float pairs[kBlockPairs * kLanes<float>];
    for (int64_t element = 0; element < height_; element += kLanes<float>) {
      const auto load = [&](int64_t key) INFINI_OPS_INLINE_LAMBDA {
        if (key >= count) return hn::Zero(tag);
        const V value = LoadValue(key, element);
        are_regular = hn::And(are_regular, IsRegular(value));
        return hn::IfThenElseZero(IsRegular(value), value);
      };
      for (int64_t key = 0; key < count; key += 2)
        hn::Store(Pair(load(key), load(key + 1)), tag,
                  pairs + key / 2 * kLanes<float>);
      Transpose({reinterpret_cast<char*>(pairs), sizeof(V), amx::kWord},
                DivideUp(count, 2), kLanes<float>,
                columns_ + element * kColumnStride, kColumnStride);
    }
    return hn::AllTrue(tag, are_regular);
  }

  // Adds what PackValues left out, for the rows that it is not hidden from.
  HWY_NOINLINE void AddIrregularValues(int64_t first, Panel<float> weights,
                                       const float* biases, float* sums) const {
    const Tag<float> tag;
    const int64_t width = weights.width;
    for (int64_t key = 0; key < weights.depth; ++key) {
      for (int64_t lane = 0; lane < width; lane += kLanes<float>) {
        const auto is_shown = biases ? Load(biases + key * width + lane) !=
                                           Splat<V>(kHidden<float>)
                                     : hn::SetMask(tag, true);
        if (hn::AllFalse(tag, is_shown)) continue;
        const V weight = LoadWeights(weights.data + lane, key, width);
        for (int64_t element = 0; element < value_size_;
             element += kLanes<float>) {
          const V values = LoadValue(first + key, element);
          for (uint64_t rest =
                   hn::BitsFromMask(tag, hn::Not(IsRegular(values)));
               rest; rest &= rest - 1) {
            const int i = __builtin_ctzll(rest);
            const V value = hn::Set(tag, hn::ExtractLane(values, i));
            float* const to = sums + (element + i) * width + lane;
            const V sum = hn::Load(tag, to);
            hn::Store(Select(is_shown, MulAdd(weight, value, sum), sum), tag,
                      to);
          }
        }
      }
    }
  }

  int64_t value_size_;
  int64_t height_;
  StagedBlock<Dot, Dot> block_;
  float* columns_;  // For each element of the values, its words of two keys.
  float* block_sums_;
  bool are_regular_ = true;
};

INFINI_OPS_END_KERNEL
#endif  // HWY_TARGET == HWY_AVX3 && INFINI_OPS_COMPILES_AMX
