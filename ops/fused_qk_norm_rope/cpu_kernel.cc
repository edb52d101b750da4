#include <array>
#include <cstdint>
#include <optional>

#include "ops/fused_qk_norm_rope/cache_write.h"
#include "ops/kernels/norm/staged-inl.h"
#include "platforms/portable/arrays.h"

INFINI_OPS_BEGIN_KERNEL

// Norms and rotates a token's heads in place.
template <DataType kDtype>
class NormAndRope {
  using T = Element<kDtype>;

 public:
  static constexpr int kLines = 6;

  static auto Operands(const FusedQkNormRope::Args& args) {
    return std::array{&args.qkv, &args.position_ids};
  }

  NormAndRope(const FusedQkNormRope::Args& args, Staging staging)
      : size_(args.head_dim),
        pairs_(args.cos_sin_cache.defined() ? args.cos_sin_cache.size(1) / 2
                                            : 0),
        token_stride_(ByteStride(args.qkv, 0)),
        eps_(args.eps),
        is_neox_(args.is_neox),
        table_(View2D::Of(args.cos_sin_cache)),
        queries_{args.num_heads_q, args.q_weight.defined(),
                 WeightsOf(args.q_weight, size_, args.zero_centered_weight,
                           staging)},
        keys_{args.num_heads_k, args.k_weight.defined(),
              WeightsOf(args.k_weight, size_, args.zero_centered_weight,
                        staging)},
        cosines_(staging.Line()),
        sines_(staging.Line()),
        scales_(staging.Line()),
        spare_(staging.Line()) {}

  HWY_INLINE void operator()(const View1D* row) const {
    if (pairs_ > 0) ReadAngles(table_[IndexAt(row[1])]);
    const StagedRow<kDtype> token(
        row[0], (queries_.count + keys_.count) * size_, spare_);
    Update(queries_, token.Read());
    Update(keys_, token.data() + queries_.count * size_);
    token.WriteBack();
  }

 private:
  static constexpr int64_t kStep = kLanes<float>;

  struct Heads {
    int64_t count;
    bool has_norm;
    const float* weights;  // Ones, with no norm.
  };

  // Where neighbours pair, each element gets a cosine and a signed sine.
  HWY_INLINE void ReadAngles(View1D angles) const {
    Convert(angles, ViewOf(cosines_), pairs_);
    Convert(angles.From(pairs_), ViewOf(sines_), pairs_);
    if (is_neox_) return;
    for (int64_t i = pairs_ - 1; i >= 0; --i) {
      const float cosine = cosines_[i], sine = sines_[i];
      cosines_[2 * i] = cosines_[2 * i + 1] = cosine;
      sines_[2 * i] = -sine, sines_[2 * i + 1] = sine;
    }
  }

  HWY_NOINLINE void Update(const Heads& heads, T* first) const {
    if (heads.has_norm) FindScales(first, heads.count);
    for (int64_t i = 0; i < heads.count; ++i) {
      T* const head = first + i * size_;
      PrefetchRun(reinterpret_cast<char*>(head) + token_stride_,
                  size_ * sizeof(T));
      UpdateHead(heads, head, Splat<Floats>(heads.has_norm ? scales_[i] : 1));
    }
  }

  // One square root serves as many heads as a vector has lanes.
  HWY_INLINE void FindScales(const T* first, int64_t count) const {
    for (int64_t i = 0; i < count; ++i)
      scales_[i] = hn::GetLane(SumOfSquares(first + i * size_, size_));
    ForEachVector<kStep>(
        count, [&](int64_t i, int64_t lanes) INFINI_OPS_INLINE_LAMBDA {
          Store(InverseRms(Load(scales_ + i, lanes), size_, eps_), scales_ + i,
                lanes);
        });
  }

  HWY_INLINE void UpdateHead(const Heads& heads, T* head, Floats scale) const {
    const float *weights = heads.weights, *cosines = cosines_, *sines = sines_;
    const int64_t pairs = pairs_;
    const auto normed = [&](int64_t i, int64_t lanes) INFINI_OPS_INLINE_LAMBDA {
      return Load(head + i, lanes) * scale * Load(weights + i, lanes);
    };
    if (is_neox_) {
      ForEachVector<kStep>(
          pairs, [&](int64_t i, int64_t lanes) INFINI_OPS_INLINE_LAMBDA {
            const Floats x = normed(i, lanes), y = normed(pairs + i, lanes);
            const Floats cosine = Load(cosines + i, lanes),
                         sine = Load(sines + i, lanes);
            Store(hn::NegMulAdd(y, sine, x * cosine), head + i, lanes);
            Store(MulAdd(x, sine, y * cosine), head + pairs + i, lanes);
          });
    } else {
      ForEachVector<kStep>(
          2 * pairs, [&](int64_t i, int64_t lanes) INFINI_OPS_INLINE_LAMBDA {
            const Floats x = normed(i, lanes),
                         y = hn::Reverse2(Tag<float>(), x);
            Store(
                MulAdd(y, Load(sines + i, lanes), x * Load(cosines + i, lanes)),
                head + i, lanes);
          });
    }
    if (!heads.has_norm) return;
    ForEachVector<kStep>(
        size_ - 2 * pairs,
        [&](int64_t i, int64_t lanes) INFINI_OPS_INLINE_LAMBDA {
          Store(normed(2 * pairs + i, lanes), head + 2 * pairs + i, lanes);
        });
  }

  int64_t size_, pairs_, token_stride_;
  float eps_;
  bool is_neox_;
  View2D table_;
  Heads queries_, keys_;
  float *cosines_, *sines_, *scales_, *spare_;
};

class FusedQkNormRopeKernel final : public Kernel<FusedQkNormRope> {
 public:
  explicit FusedQkNormRopeKernel(const Args& args) : heads_(args) {
    if (!args.slot_mapping.defined()) return;
    const CacheWrite write(args);
    keys_.emplace(write.keys());
    values_.emplace(write.values());
  }

  Status Run(const Args& args) const override {
    INFINI_OPS_RETURN_IF_ERROR(heads_.Run(args));
    if (!keys_) return {};
    return WriteCaches(CacheJobs(*keys_, *values_, CacheWrite(args)));
  }

 private:
  StagedKernel<FusedQkNormRope, NormAndRope> heads_;
  std::optional<CachePlan> keys_, values_;
};

INFINI_OPS_END_KERNEL
