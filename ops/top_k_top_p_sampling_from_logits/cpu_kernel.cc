#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>

#include "ops/kernels/sampling/cpu/ranking-inl.h"
#include "ops/kernels/sampling/cpu/selection-inl.h"
#include "ops/top_k_top_p_sampling_from_logits/draw.h"
#include "platforms/cpu/tasks.h"
#include "platforms/cpu/transform-inl.h"

INFINI_OPS_BEGIN_KERNEL

class Candidates {
  using V = Vector<float>;
  static constexpr int kStep = kLanes<float>;

 public:
  struct Token {
    float logit;
    int64_t index;
  };

  Candidates(const Draws& draws, Arena& arena)
      : draws_(draws),
        kept_(draws.tokens, arena),
        weights_(arena.Take<float>(draws.tokens)) {}

  // Starts over with a row, and returns whether it has NaN.
  bool Reset(const View1D& logits, float scale = 1) {
    scale_ = scale;
    float* const values = kept_.Reset();
    const V lowest = Splat<V>(Larger::kIdentity);
    V largest = lowest;
    auto nan = hn::MaskFalse(Tag<float>());
    Buffer buffer;
    for (int start = 0; start < draws_.tokens; start += kBlock) {
      const int count = std::min<int>(kBlock, draws_.tokens - start);
      const float* block =
          AsArray<DataType::kFloat32>(logits.From(start), count, buffer);
      for (int i = 0; i < count; i += kStep) {
        const int lanes = std::min(kStep, count - i);
        V x = Load(block + i, lanes);
        nan = hn::Or(nan, hn::IsNaN(x));
        x = Select(hn::And(x == x, hn::FirstN(Tag<float>(), lanes)), x, lowest);
        largest = Maximum(largest, x);
        Store(x, &values[start + i], lanes);
      }
    }
    largest_ = hn::GetLane(Larger::OfLanes(largest));
    return !hn::AllFalse(Tag<float>(), nan);
  }

  float largest() const { return largest_; }

  // Of those that are kept, with -inf for NaN.
  const float* logits() const { return kept_.values(); }

  int64_t First() {
    kept_.KeepFrom(largest_);
    return kept_.IndexOf(0);
  }

  uint64_t Mass() {
    const Weights weights{largest_, scale_, draws_.unit};
    Transform([weights](V x) { return weights.Of(x); }, kept_.size(),
              Stores::kCached, weights_, kept_.values());
    uint64_t mass = 0;
    for (int i = 0; i < kept_.size(); ++i) mass += WeightOf(i);
    return mass;
  }

  Token Pick(uint64_t point) const {
    int i = 0;
    for (; point >= WeightOf(i); ++i) point -= WeightOf(i);
    return {kept_.values()[i], kept_.IndexOf(i)};
  }

  void KeepFrom(float logit) { kept_.KeepFrom(logit); }

  void KeepTop(int k) {
    if (k < kept_.size()) kept_.KeepTop(k);
  }

  void KeepAbove(Token token) {
    token.logit == largest_
        ? kept_.Clear()
        : kept_.KeepFrom(std::nextafter(token.logit, largest_));
  }

 private:
  uint64_t WeightOf(int i) const { return static_cast<int64_t>(weights_[i]); }

  const Draws& draws_;
  Selection<float> kept_;
  float* weights_;  // Those of the last Mass.
  float largest_ = 0;
  float scale_ = 1;
};

// Makes draws, in its part of the scratch memory.
class Sampler {
 public:
  Sampler(const Draws& draws, const Tensor& logits, Arena& arena)
      : draws_(draws), logits_(View2D::Of(logits)), candidates_(draws, arena) {
    if (draws.num_logprobs > 0)
      ranking_.emplace(draws.tokens, draws.num_logprobs, arena);
  }

  bool HasNan(int64_t row) { return candidates_.Reset(logits_[row]); }

  void Sample(int64_t draw) {
    const int64_t row = draws_.RowOf(draw);
    const Filters filters = draws_.FiltersOf(row);
    candidates_.Reset(logits_[row], filters.scale);
    const int64_t token = Draw(candidates_, filters, draws_.seeds.For(draw));
    SetIndex(draws_.out, draw, token);
    if (draws_.WantsLogprobs()) WriteLogprobs(draw, row, token);
  }

 private:
  void WriteLogprobs(int64_t draw, int64_t row, int64_t drawn) {
    candidates_.Reset(logits_[row]);
    const uint64_t mass = candidates_.Mass();
    const float* const logits = candidates_.logits();
    const auto write = [&](int place, int64_t token) {
      draws_.WriteLogprob(
          draw, place, token,
          draws_.Logprob(logits[token], candidates_.largest(), mass));
    };
    write(0, drawn);
    if (!ranking_) return;
    const auto* const top = ranking_->Top(ViewOf(const_cast<float*>(logits)),
                                          /*largest=*/true, /*sorted=*/true);
    for (int i = 0; i < draws_.num_logprobs; ++i) write(1 + i, top[i].index);
  }

  const Draws& draws_;
  View2D logits_;
  Candidates candidates_;
  std::optional<Ranking<int32_t>> ranking_;
};

class TopKTopPSamplingFromLogitsKernel final : public Kernel<Sampling> {
 public:
  explicit TopKTopPSamplingFromLogitsKernel(const Args&) {}

  Status Run(const Args& args) const override {
    const Draws draws(args);
    Arena sizes;
    Sampler(draws, args.logits, sizes);
    if (args.check_nan)
      INFINI_OPS_RETURN_IF_ERROR(CheckNan(draws, args.logits, sizes));
    const int64_t count = args.out.size(0);
    return RunTasks(count, 1.0 * count * draws.tokens, sizes.bytes(),
                    [&](int64_t draw, Arena arena) {
                      Sampler(draws, args.logits, arena).Sample(draw);
                    });
  }

 private:
  static Status CheckNan(const Draws& draws, const Tensor& logits,
                         const Arena& sizes) {
    Scratch scratch(Scratch::kOfTasks);
    char* const memory = scratch.Reserve(sizes.bytes());
    if (!memory) return OutOfMemory(sizes.bytes());
    Arena arena(memory);
    Sampler sampler(draws, logits, arena);
    for (int64_t row = 0; row < draws.rows; ++row) {
      if (sampler.HasNan(row))
        return InvalidArgument("`logits` must have no NaN, got one in row ",
                               row);
    }
    return {};
  }
};

INFINI_OPS_END_KERNEL
