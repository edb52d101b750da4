// One token's step under each rule. It finds the part's q, k and values
// loaded, and leaves the results.

// No include guard: the CPU backend reads this once per instruction set.
#include <algorithm>
#include <cmath>
#include <cstdint>

#include "ops/kernels/activation/functors.h"
#include "ops/kernels/recurrent/cpu/moves.h"
#include "ops/kernels/recurrent/cpu/state_rows-inl.h"

INFINI_OPS_BEGIN_KERNEL

inline double Softplus(double x) {
  return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x)));
}

inline double NumberAt(const Tensor& tensor,
                       std::initializer_list<int64_t> indexes) {
  return LoadAs<double>(RowAt(tensor, indexes).data, tensor.dtype());
}

// One decay for a whole row of the state.
HWY_INLINE auto AlongRow(V decay) {
  return [=](int64_t, int64_t) INFINI_OPS_INLINE_LAMBDA { return decay; };
}

class DeltaSteps {
 public:
  DeltaSteps(const DeltaRule& rule, StateRows& part)
      : rule_(rule), part_(part), scale_(rule.scale()) {
    if (!rule.a_log.defined()) return;
    rate_ = std::exp(NumberAt(rule.a_log, {part.head}));
    bias_ = NumberAt(rule.dt_bias, {part.head});
  }

  void PrefetchGates(Token token) const {
    for (const Tensor* gates : {&rule_.g, &rule_.beta})
      Prefetch(RowAt(*gates, {token.row, token.position, part_.head}), 1);
  }

  void Step(Token token) {
    double g = NumberAt(rule_.g, {token.row, token.position, part_.head});
    double beta = NumberAt(rule_.beta, {token.row, token.position, part_.head});
    if (rule_.a_log.defined()) {
      g = -rate_ * Softplus(g + bias_);
      beta = 1 / (1 + std::exp(-beta));
    }
    Scale(part_.q, scale_);
    if (rule_.normalizes) Scale(part_.k, 1);
    part_.Recall();
    const V decay = Splat<V>(std::exp(g));
    float* const updates = part_.values;
    ForEachFloats(
        part_.rows, [&](int64_t i, int64_t lanes) INFINI_OPS_INLINE_LAMBDA {
          const V recalled = decay * Load(part_.results + i, lanes);
          Store(Splat<V>(beta) * (Load(updates + i, lanes) - recalled),
                updates + i, lanes);
        });
    part_.Update(updates, [=](int64_t) INFINI_OPS_INLINE_LAMBDA {
      return AlongRow(decay);
    });
  }

 private:
  // Normalizes too, if the rule does.
  void Scale(float* vector, float scale) const {
    V factor = Splat<V>(scale);
    if (rule_.normalizes) {
      V squares = Splat<V>(0);
      ForEachFloats(part_.size,
                    [&](int64_t i, int64_t lanes) INFINI_OPS_INLINE_LAMBDA {
                      const V x = Load(vector + i, lanes);
                      squares = MulAdd(x, x, squares);
                    });
      factor *=
          Rsqrt(Plus::OfLanes(squares) + Splat<V>(DeltaRule::kNormEpsilon));
    }
    ForEachFloats(part_.size,
                  [&](int64_t i, int64_t lanes) INFINI_OPS_INLINE_LAMBDA {
                    Store(Load(vector + i, lanes) * factor, vector + i, lanes);
                  });
  }

  const DeltaRule& rule_;
  StateRows& part_;
  const float scale_;
  double rate_ = 0, bias_ = 0;
};

class SelectiveSteps {
 public:
  SelectiveSteps(const SelectiveScan& scan, StateRows& part)
      : scan_(scan),
        part_(part),
        has_one_rate_(part.size > 0 && ByteStride(scan.a, 2) == 0),
        has_one_dt_(
            ByteStride(scan.dt, 3) == 0 &&
            (!scan.dt_bias.defined() || ByteStride(scan.dt_bias, 1) == 0)) {
    const int64_t rates = has_one_rate_ ? 1 : part.size;
    ConvertMatrix(MatrixAt(scan.a, 1, {part.head, part.first_row}),
                  FloatRows(part.spare, rates), part.rows, rates);
    for (const auto& [from, to] :
         {std::pair(&scan.d, d_), {&scan.dt_bias, bias_}}) {
      if (from->defined())
        Convert(RowAt(*from, {part.head, part.first_row}), ViewOf(to),
                part.rows);
    }
  }

  void PrefetchGates(Token token) const {
    Prefetch(part_.In(scan_.dt, token), part_.rows);
    if (scan_.z.defined()) Prefetch(part_.In(scan_.z, token), part_.rows);
  }

  void Step(Token token) {
    float dt[StateRows::kMostRows], updates[StateRows::kMostRows];
    ReadTimeSteps(token, dt);
    ForEachFloats(part_.rows,
                  [&](int64_t i, int64_t lanes) INFINI_OPS_INLINE_LAMBDA {
                    Store(Load(dt + i, lanes) * Load(part_.values + i, lanes),
                          updates + i, lanes);
                  });
    const float* const rates = part_.spare;
    const Tag<float> tag;
    if (has_one_rate_) {
      float decays[StateRows::kMostRows];
      ForEachFloats(part_.rows,
                    [&](int64_t i, int64_t lanes) INFINI_OPS_INLINE_LAMBDA {
                      Store(Exp(Load(rates + i, lanes) * Load(dt + i, lanes)),
                            decays + i, lanes);
                    });
      part_.Update(updates, [&](int64_t row) INFINI_OPS_INLINE_LAMBDA {
        return AlongRow(hn::Set(tag, decays[row]));
      });
    } else {
      part_.Update(updates, [&](int64_t row) INFINI_OPS_INLINE_LAMBDA {
        return [own = rates + row * part_.size, step = hn::Set(tag, dt[row])](
                   int64_t i, int64_t lanes) INFINI_OPS_INLINE_LAMBDA {
          return Exp(Load(own + i, lanes) * step);
        };
      });
    }
    SkipAndGate(token);
  }

 private:
  void ReadTimeSteps(Token token, float* dt) const {
    const int64_t count = has_one_dt_ ? 1 : part_.rows;
    Convert(part_.In(scan_.dt, token), ViewOf(dt), count);
    for (int64_t row = 0; row < count; ++row) {
      const float raw = dt[row] + bias_[row];
      dt[row] = std::clamp<float>(scan_.has_softplus ? Softplus(raw) : raw,
                                  scan_.dt_min, scan_.dt_max);
    }
    if (has_one_dt_) std::fill_n(dt, StateRows::kMostRows, float{dt[0]});
  }

  void SkipAndGate(Token token) const {
    float z[StateRows::kMostRows];
    if (scan_.z.defined()) part_.Read(scan_.z, token, z);
    ForEachFloats(
        part_.rows, [&](int64_t i, int64_t lanes) INFINI_OPS_INLINE_LAMBDA {
          V y = Load(part_.results + i, lanes);
          if (scan_.d.defined())
            y = MulAdd(Load(d_ + i, lanes), Load(part_.values + i, lanes), y);
          if (scan_.z.defined()) y *= SiluFunctor()(Load(z + i, lanes));
          Store(y, part_.results + i, lanes);
        });
  }

  const SelectiveScan& scan_;
  StateRows& part_;
  // As in Mamba-2: for each row, and for each head.
  const bool has_one_rate_, has_one_dt_;
  float d_[StateRows::kMostRows], bias_[StateRows::kMostRows] = {};
};

INFINI_OPS_END_KERNEL
