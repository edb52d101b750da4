// The second kernel of the chunked scan, which takes the states through the
// chunks. Each consumer warp keeps 16 rows of one state in its accumulators, so
// all of its products are the transposes of those in chunk_record.cuh. Two
// producer warps load the chunks ahead of them, and store their results.

#ifndef INFINI_OPS_OPS_KERNELS_RECURRENT_SM80_MAINLOOP_CUH_
#define INFINI_OPS_OPS_KERNELS_RECURRENT_SM80_MAINLOOP_CUH_

#include <algorithm>
#include <cstdint>

#include "ops/kernels/recurrent/gpu/chunks.cuh"
#include "ops/kernels/recurrent/sm80/chunk_record.cuh"
#include "platforms/nvidia/barrier.cuh"
#include "platforms/nvidia/device_properties.cuh"

INFINI_OPS_BEGIN_KERNEL

namespace mainloop {

constexpr int kProducers = 2, kMostConsumers = 4, kWarpRows = 16;

// A chunk in shared memory. Its results replace its values.
template <class Rule, int kKeySize>
struct Stage {
  // As many as any card from Ampere on has room for.
  static constexpr int kCount = kKeySize <= 128 ? 4 : 2;

  QueriesAndKeys<kKeySize> tile;
  SharedRows<kChunkTokens, kMostConsumers * kWarpRows> values;
  RecordOf<Rule> record;
};

// What a block works on.
struct Task {
  INFINI_OPS_INLINE int steps() const {
    return (length + kChunkTokens - 1) / kChunkTokens;
  }

  RecurrentSequence sequence;
  int length;  // It is 0 for padding.
  int head, first_row, rows;
};

// All warps sync before each chunk, and after the last.
INFINI_OPS_INLINE void SyncRoles() { vendor::NamedBarrierSync(1, blockDim.x); }

// One producer loads the queries, and one the keys. Each has half of the rest.
template <class Stage, class Record>
INFINI_OPS_INLINE void Produce(const ScanOperands& scan, const Task& task,
                               const Record* record, int producer,
                               Stage* stages) {
  constexpr int kOwnTokens = kChunkTokens / kProducers;
  constexpr int kBytesAtOnce = kProducers * vendor::kWarpWidth * kPackBytes;
  const int row = task.sequence.row, begin = task.sequence.begin;
  const int skipped = producer * kOwnTokens;
  const auto own_values = [&](const View4D& tensor) {
    return RowMover(tensor.At(row, begin + skipped, task.head, task.first_row),
                    tensor.strides[1], task.rows);
  };
  const View4D source = producer == 0 ? scan.q : scan.k;
  RowMover keys(source.At(row, begin, scan.KeyHeadOf(task.head)),
                source.strides[1], scan.key_size);
  RowMover values = own_values(scan.v), results = own_values(scan.out);
  const int own_byte = (producer * vendor::kWarpWidth + Lane()) * kPackBytes;

  const int steps = task.steps();
#pragma unroll 1
  for (int next = 0; next < steps + Stage::kCount; ++next) {
    // The consumers go on to the chunk after `done`.
    const int done = next - Stage::kCount;
    Stage& stage = stages[static_cast<unsigned>(next) % Stage::kCount];
    if (done >= -1) {
      vendor::AwaitCopies<Stage::kCount - 2>();
      SyncRoles();
    }
    // A lane stores the very packs that it then loads values to.
    if (done >= 0) {
      results.Store<kOwnTokens>(stage.values, skipped,
                                task.length - done * kChunkTokens - skipped);
      results.NextChunk();
    }
    if (next < steps) {
      const int rest = task.length - next * kChunkTokens;
      keys.Load<kChunkTokens>(stage.tile, producer * kChunkTokens, rest);
      values.Load<kOwnTokens>(stage.values, skipped, rest - skipped);
#pragma unroll
      for (int i = 0; i < sizeof(Record); i += kBytesAtOnce) {
        if (i + kBytesAtOnce > sizeof(Record) && i + own_byte >= sizeof(Record))
          break;
        vendor::CopyAsync(vendor::SharedAddress(&stage.record) + own_byte + i,
                          reinterpret_cast<const char*>(record) + own_byte + i,
                          true);
      }
      keys.NextChunk();
      values.NextChunk();
      record += scan.heads;
    }
    vendor::CommitCopies();
  }
}

template <class T, class Rule, int kKeySize>
class Consumer {
 public:
  using Stage = mainloop::Stage<Rule, kKeySize>;

  INFINI_OPS_INLINE Consumer(const OperandsOf<Rule>& scan, const Task& task,
                             int warp)
      : scan_(scan),
        task_(task),
        column_(warp * kWarpRows),
        upper_row_(task.first_row + column_ + Lane() / 4) {}

  INFINI_OPS_INLINE void Run(const SequenceView& sequences, Stage* stages) {
    const RecurrentSequence& sequence = task_.sequence;
    if (sequence.has_state) {
      const View2D from = StateRows(scan_.states, sequence.slot, task_.head, 0);
      state_.Load([&](int half) { return from[Channel(half)]; }, scan_.key_size,
                  scan_.states.is_in_packs);
    }
    if constexpr (!kIsDeltaRule<Rule>) {
#pragma unroll
      for (int half = 0; half < 2; ++half)
        skips_[half] = PendingFloat(scan_.d, task_.head, Channel(half)).value();
    }

    const int steps = task_.steps();
#pragma unroll 1
    for (int step = 0; step < steps; ++step) {
      SyncRoles();
      Step(step, stages[static_cast<unsigned>(step) % Stage::kCount]);
    }
    SyncRoles();

    const int slot =
        steps > 0 ? sequences.SlotAfter(sequence, task_.length - 1) : kNoSlot;
    // The pool comes first, and then the final states.
    const int end = scan_.final_states.data ? 2 : 1;
#pragma unroll 1
    for (int i = slot == kNoSlot; i < end; ++i) {
      const View4D states = i == 0 ? scan_.states : scan_.final_states;
      const View2D to = StateRows(states, i == 0 ? slot : sequence.index,
                                  task_.head, upper_row_, /*step=*/8);
      state_.Store(to, (scan_.value_size - upper_row_ + 7) / 8, scan_.key_size,
                   states.is_in_packs);
    }
  }

 private:
  // Returns the lane's upper or lower row, or else one that exists.
  INFINI_OPS_INLINE int Channel(int half) const {
    return std::min(upper_row_ + half * 8, scan_.value_size - 1);
  }

  // Returns the factor for the token of a fragment's value `i`.
  static INFINI_OPS_INLINE float FactorOf(const float* factors, int i) {
    return Pack<float, 2>::Load(factors + TokenFragment::ColumnOf(i - i % 2) +
                                TokenFragment::FirstColumn())[i % 2];
  }

  static INFINI_OPS_INLINE void ScaleTokens(TokenFragment& fragment,
                                            const float* factors) {
#pragma unroll
    for (int i = 0; i < TokenFragment::kCount; ++i)
      fragment.values[i] *= FactorOf(factors, i);
  }

  static INFINI_OPS_INLINE TokenFragment Widen(const TokenOperand& operand) {
    TokenFragment fragment;
#pragma unroll
    for (int i = 0; i < TokenFragment::kCount; ++i) {
      const uint16_t bits = operand[i / 8][i / 2 % 4] >> i % 2 * 16;
      fragment.values[i] = CastTo<float>(BitCast<T>(bits));
    }
    return fragment;
  }

  INFINI_OPS_INLINE void Step(int step, Stage& stage) {
    const RecordOf<Rule>& record = stage.record;
    TokenFragment results = {}, recalled = {};
#pragma unroll
    for (int column = 0; column < kKeySize; column += 16) {
      uint32_t state[4];
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const float* pair = &state_.values[i % 2][column / 4 + i / 2 * 2];
        state[i] = vendor::RoundPair<T>(pair[0], pair[1]);
      }
      if constexpr (kIsDeltaRule<Rule>)
        AddTokenProducts<T>(recalled, state, stage.tile, kChunkTokens, column);
      AddTokenProducts<T>(results, state, stage.tile, 0, column);
    }

    TokenOperand operand;
#pragma unroll
    for (int i = 0; i < kChunkTokens / 16; ++i)
      LoadAcross</*kTransposed=*/true>(stage.values, operand[i], i * 16,
                                       column_);
    const TokenFragment values = Widen(operand);
    TokenFragment updates = values;
    if constexpr (kIsDeltaRule<Rule>) {
      ScaleTokens(updates, record.beta);
#pragma unroll
      for (int i = 0; i < TokenFragment::kCount; ++i) {
        updates.values[i] = MulAdd(FactorOf(record.recall, i),
                                   recalled.values[i], updates.values[i]);
      }
      updates.Round<T>(operand);
      updates = {};
      record.inverse.template AddProduct<T>(updates, operand);
      updates.Round<T>(operand);
    }
    ScaleTokens(results, record.from_start);
    record.scores.template AddProduct<T>(results, operand);

    ScaleTokens(updates, record.to_end);
    updates.Round<T>(operand);
    Update(record.decay, operand, stage);

    if constexpr (!kIsDeltaRule<Rule>) SkipAndGate(step, values, results);
    results.Round<T>(operand);
    __syncwarp();
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      stage.values.Store(vendor::Transposed(operand[i / 4][i % 4]), i / 2 * 8,
                         column_ + i % 2 * 8);
    }
  }

  INFINI_OPS_INLINE void Update(float decay, const TokenOperand& updates,
                                const Stage& stage) {
#pragma unroll
    for (int column = 0; column < kKeySize; column += 16) {
      Fragment<16> sums;
      const auto state_at = [&](int i) -> float& {
        return state_.values[sums.HalfOf(i)][column / 4 + i / 4 * 2 + i % 2];
      };
#pragma unroll
      for (int i = 0; i < sums.kCount; ++i)
        sums.values[i] = decay * state_at(i);
#pragma unroll
      for (int i = 0; i < kChunkTokens / 16; ++i) {
        uint32_t keys[4];
        stage.tile.template Load</*kTransposed=*/true>(
            keys, kChunkTokens + i * 16, column);
        vendor::Mma<T>(sums.From(0), updates[i], keys[0], keys[1]);
        vendor::Mma<T>(sums.From(8), updates[i], keys[2], keys[3]);
      }
#pragma unroll
      for (int i = 0; i < sums.kCount; ++i) state_at(i) = sums.values[i];
    }
  }

  INFINI_OPS_INLINE void SkipAndGate(int step, const TokenFragment& x,
                                     TokenFragment& results) const {
#pragma unroll
    for (int i = 0; i < TokenFragment::kCount; ++i) {
      results.values[i] = MulAdd(skips_[TokenFragment::HalfOf(i)], x.values[i],
                                 results.values[i]);
    }
    if (!scan_.z.data) return;
    const int first = step * kChunkTokens + TokenFragment::FirstColumn();
#pragma unroll
    for (int i = 0; i < TokenFragment::kCount; ++i) {
      const int token = first + TokenFragment::ColumnOf(i);
      const PendingFloat z(
          scan_.z.At(task_.sequence.row, task_.sequence.begin + token,
                     task_.head, Channel(TokenFragment::HalfOf(i))),
          scan_.z.dtype, token < task_.length);
      results.values[i] *= SiluFunctor()(z.value());
    }
  }

  const OperandsOf<Rule>& scan_;
  const Task& task_;
  const int column_;  // Of the warp's rows, among a stage's values.
  const int upper_row_;
  SpreadRows<2, kKeySize, 4, 2> state_ = {};  // As accumulators lie.
  float skips_[2];                            // Mamba's D.
};

template <class T, class Rule, int kKeySize>
__global__ void __launch_bounds__((kProducers + kMostConsumers) *
                                      vendor::kWarpWidth,
                                  kKeySize <= 128 ? 2 : 1)
    MainloopKernel(int64_t first, Chunks chunks, Divisor blocks_per_head,
                   OperandsOf<Rule> scan, const RecordOf<Rule>* records) {
  vendor::GridDependencySync();
  if constexpr (vendor::kHasMma) {
    auto* const stages = &vendor::DynamicShared<Stage<Rule, kKeySize>>();
    const int consumers = blockDim.x / vendor::kWarpWidth - kProducers;
    uint32_t head = blockIdx.x;
    Task task;
    task.first_row = blocks_per_head.Divide(head) * consumers * kWarpRows;
    task.rows =
        std::min(scan.value_size - task.first_row, consumers * kWarpRows);
    task.head = head;
    task.sequence = chunks.sequences()[first + blockIdx.z];
    task.length = task.sequence.is_padding() ? 0 : task.sequence.length;
    const int warp = vendor::WarpIndex();
    if (warp < consumers) {
      Consumer<T, Rule, kKeySize>(scan, task, warp)
          .Run(chunks.sequences(), stages);
    } else {
      Produce(scan, task,
              records + chunks.FirstOf(task.sequence.index) * scan.heads + head,
              warp - consumers, stages);
    }
  }
}

template <class T, int kKeySize, class Rule>
Status Run(const Rule& rule, const Chunks& chunks,
           const RecordOf<Rule>* records) {
  using Stage = Stage<Rule, kKeySize>;
  constexpr int kSharedBytes = Stage::kCount * sizeof(Stage);
  static_assert(kSharedBytes <= 99 << 10);
  const int device = rule.v.device().index();
  const vendor::DeviceProperties card = vendor::PropertiesOf(device);
  const int64_t sequences = chunks.sequences().count();
  const auto blocks_per_head = [&](int consumers) {
    return DivideUp(rule.value_size(), consumers * kWarpRows);
  };
  const auto have_own_sms = [&](int consumers) {
    return sequences * rule.heads() * blocks_per_head(consumers) <=
           card.sm_count;
  };
  // A few blocks are spread over the SMs: they are small, and ask for so much
  // shared memory that no two fit. The bits depend on neither.
  const int consumers = have_own_sms(2) ? 2 : kMostConsumers;
  const int shared_bytes = std::max(
      kSharedBytes, have_own_sms(consumers) ? card.sm_shared_bytes / 2 : 0);
  return LaunchForEach(
      sequences, rule.heads() * blocks_per_head(consumers), device,
      MainloopKernel<T, Rule, kKeySize>,
      (kProducers + consumers) * vendor::kWarpWidth, shared_bytes, chunks,
      Divisor(blocks_per_head(consumers)), OperandsOf<Rule>(rule), records);
}

}  // namespace mainloop

INFINI_OPS_END_KERNEL

#endif  // INFINI_OPS_OPS_KERNELS_RECURRENT_SM80_MAINLOOP_CUH_
