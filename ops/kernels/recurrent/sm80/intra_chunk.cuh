// The first kernel of the chunked scan, which fills in all records at once. A
// block multiplies one chunk's queries and keys, and each warp then takes some
// of the heads that share them. It also writes the zeros of padding.
//
// Decays are multiplied up token by token, as the recurrence does. Differences
// of summed logarithms would lose their digits after a steep one.

#ifndef INFINI_OPS_OPS_KERNELS_RECURRENT_SM80_INTRA_CHUNK_CUH_
#define INFINI_OPS_OPS_KERNELS_RECURRENT_SM80_INTRA_CHUNK_CUH_

#include <algorithm>
#include <cstdint>

#include "ops/kernels/recurrent/gpu/chunks.cuh"
#include "ops/kernels/recurrent/sm80/chunk_record.cuh"
#include "platforms/nvidia/device_properties.cuh"

INFINI_OPS_BEGIN_KERNEL

namespace intra_chunk {

constexpr int kWarps = 2 * kChunkTokens / 16;
constexpr int kThreads = kWarps * vendor::kWarpWidth;
constexpr int kMostHeads = 16;  // Of a block.
constexpr int kColumnsAtOnce = 128;

using Square = float[kChunkTokens][kChunkTokens];

struct Shared {
  union {
    QueriesAndKeys<kColumnsAtOnce> tile;
    Square squares[kWarps];
  };
  // Of each query, and then of each key: with the keys, and with itself. The
  // padding spreads a fragment's rows over the banks.
  float products[2 * kChunkTokens][kChunkTokens + 8];
  float own_products[2 * kChunkTokens];
};

// The block fills in the products. Each warp has 16 of their rows.
template <class T>
INFINI_OPS_INLINE void Multiply(const ScanOperands& scan, const Chunk& chunk,
                                int key_head, Shared& shared) {
  const int first_row = vendor::WarpIndex() * 16,
            skipped = first_row % kChunkTokens;
  const int token = chunk.sequence.begin + chunk.offset + skipped;
  const View4D source = first_row < kChunkTokens ? scan.q : scan.k;
  char* const first = source.At(chunk.sequence.row, token, key_head);
  TokenFragment with_keys = {};
  Fragment<16> with_own = {};
#pragma unroll 1
  for (int done = 0; done < scan.key_size; done += kColumnsAtOnce) {
    if (done > 0) __syncthreads();
    RowMover(first + done * sizeof(T), source.strides[1], scan.key_size - done)
        .Load<16>(shared.tile, first_row, chunk.length - skipped);
    vendor::CommitCopies();
    vendor::AwaitCopies<0>();
    __syncthreads();
#pragma unroll
    for (int column = 0; column < kColumnsAtOnce; column += 16) {
      uint32_t a[4];
      shared.tile.Load(a, first_row, column);
      AddTokenProducts<T>(with_keys, a, shared.tile, kChunkTokens, column);
      vendor::Mma<T>(with_own.From(0), a, a[0], a[2]);
      vendor::Mma<T>(with_own.From(8), a, a[1], a[3]);
    }
  }
#pragma unroll
  for (int i = 0; i < TokenFragment::kCount; ++i) {
    const int row = TokenFragment::RowOf(TokenFragment::HalfOf(i));
    const int column =
        TokenFragment::ColumnOf(i) + TokenFragment::FirstColumn();
    shared.products[first_row + row][column] = with_keys.values[i];
    if (i < with_own.kCount && row == column)
      shared.own_products[first_row + row] =
          with_own.values[i % with_own.kCount];
  }
  __syncthreads();
}

// A token's decay, and what its query and key are multiplied by.
struct TokenFactors {
  float decay, query, key;
};

// Fills in what both rules have, from each lane's token. On the way it calls
// `visit(i, weight)` with the weight of the lane's key after token `i`.
template <class T, class Visit>
INFINI_OPS_INLINE float FillScores(const Shared& shared,
                                   const TokenFactors& own,
                                   SelectiveRecord& record, Visit visit) {
  float from_start = 1, weight = own.key, scores[kChunkTokens];
#pragma unroll
  for (int i = 0; i < kChunkTokens; ++i) {
    const float decay = vendor::Shuffle(own.decay, i);
    if (i <= Lane()) from_start *= decay;
    if (i > Lane()) weight *= decay;
    const float score =
        shared.products[i][Lane()] * vendor::Shuffle(own.query, i) * weight;
    scores[i] = i >= Lane() ? score : 0;
    visit(i, weight);
  }
  record.scores.Store<T>(scores);
  record.from_start[Lane()] = from_start * own.query;
  record.to_end[Lane()] = weight;
  if (Lane() == kChunkTokens - 1) record.decay = from_start;
  return from_start;
}

// In these two, a lane whose token is not real must change nothing.
template <class T>
INFINI_OPS_INLINE void Fill(const SelectiveOperands& scan, const Position& at,
                            bool is_real, Shared& shared,
                            SelectiveRecord& record) {
  const SelectiveGates gates(scan, at);
  const float dt = gates.TimeStep();
  FillScores<T>(shared, {is_real ? gates.Decay(dt) : 1, 1, is_real ? dt : 0},
                record, [](int, float) {});
}

template <class T>
INFINI_OPS_INLINE void Fill(const DeltaOperands& rule, const Position& at,
                            bool is_real, Shared& shared, DeltaRecord& record) {
  const DeltaGates gates(rule, at);
  const float beta = is_real ? gates.Beta() : 0;
  const float key_squares = shared.own_products[kChunkTokens + Lane()];
  // The large factor of a key of zeros could make float16 overflow.
  const TokenFactors own = {
      is_real ? gates.Decay() : 1,
      rule.scale * rule.NormFactor(shared.own_products[Lane()]),
      rule.normalizes && key_squares == 0 ? 0 : rule.NormFactor(key_squares)};
  const float recall = -beta * own.key;

  // Below its diagonal, this has what each update adds to each later one.
  Square& couplings = shared.squares[vendor::WarpIndex()];
  __syncwarp();
  const float from_start =
      FillScores<T>(shared, own, record, [&](int i, float weight) {
        couplings[i][Lane()] = shared.products[kChunkTokens + i][Lane()] *
                               vendor::Shuffle(recall, i) * weight;
      });
  record.beta[Lane()] = beta;
  record.recall[Lane()] = recall * from_start;
  __syncwarp();

  // Forward substitution gives the lane's column of (I - couplings)^-1.
  float inverse[kChunkTokens];
#pragma unroll
  for (int i = 0; i < kChunkTokens; ++i) {
    inverse[i] = i == Lane();
#pragma unroll
    for (int j = 0; j < i; j += kPackSize<float>) {
      const auto pack = Pack<float>::Load(&couplings[i][j]);
#pragma unroll
      for (int k = 0; k < kPackSize<float>; ++k) {
        if (j + k < i) inverse[i] = MulAdd(pack[k], inverse[j + k], inverse[i]);
      }
    }
  }
  record.inverse.Store<T>(inverse);
}

template <class T, class Rule>
__global__ void __launch_bounds__(kThreads, 6)
    IntraChunkKernel(int64_t first, Chunks chunks, int heads_per_key,
                     OperandsOf<Rule> scan, RecordOf<Rule>* records) {
  vendor::GridDependencySync();
  if constexpr (vendor::kHasMma) {
    Shared& shared = vendor::DynamicShared<Shared>();
    const int parts = (heads_per_key + kMostHeads - 1) / kMostHeads;
    const int key_head = blockIdx.x / parts;
    const int begin =
        key_head * heads_per_key + blockIdx.x % parts * kMostHeads;
    const int end =
        std::min(begin + kMostHeads, (key_head + 1) * heads_per_key);
    const int64_t number = first + blockIdx.z;
    const Chunk chunk = chunks[number];
    const RecurrentSequence& sequence = chunk.sequence;

    chunks.ForEachPaddingToken(chunk, [&](int token) {
      const int packs = scan.value_size / kPackSize<T>;
#pragma unroll 1
      for (int head = begin + threadIdx.x / 16; head < end;
           head += kThreads / 16) {
        auto* const row =
            reinterpret_cast<uint4*>(scan.out.At(sequence.row, token, head));
#pragma unroll 1
        for (int i = threadIdx.x % 16; i < packs; i += 16) row[i] = {};
      }
    });
    if (chunk.length == 0) return;

    Multiply<T>(scan, chunk, key_head, shared);
    const bool is_real = Lane() < chunk.length;
    const int token = sequence.begin + chunk.offset + (is_real ? Lane() : 0);
#pragma unroll 1
    for (int head = begin + vendor::WarpIndex(); head < end; head += kWarps) {
      Fill<T>(scan, {sequence.row, token, head, 0}, is_real, shared,
              records[number * scan.heads + head]);
    }
  }
}

template <class T, class Rule>
Status Run(const Rule& rule, const Chunks& chunks, RecordOf<Rule>* records) {
  const int heads_per_key = rule.heads_per_key();
  return LaunchForEach(
      chunks.count(), rule.k.size(2) * DivideUp(heads_per_key, kMostHeads),
      rule.v.device().index(), IntraChunkKernel<T, Rule>, kThreads,
      sizeof(Shared), chunks, heads_per_key, OperandsOf<Rule>(rule), records);
}

}  // namespace intra_chunk

INFINI_OPS_END_KERNEL

#endif  // INFINI_OPS_OPS_KERNELS_RECURRENT_SM80_INTRA_CHUNK_CUH_
