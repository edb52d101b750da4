#include "platforms/portable/gather.h"

#include <cstdint>

#include "platforms/gpu/spread_tasks.cuh"
#include "platforms/portable/arrays.h"

namespace infini::ops::gpu {
namespace {

template <class Word, Direction kDirection>
struct MoveWords {
  static constexpr int kOperands = 3;
  static constexpr int kUnroll = 4;

  INFINI_OPS_INLINE int64_t Prepare(const Addresses<3>& at) const {
    return IndexAt(at[GatherPlan::kIndexes], index_dtype);
  }

  INFINI_OPS_INLINE Word Load(const Addresses<3>& at, int64_t index) const {
    if (kDirection == Direction::kToTable) return Row(at);
    return IsValid(index) ? Entry(at, index) : Word{};
  }

  INFINI_OPS_INLINE void Store(const Addresses<3>& at, Word word,
                               int64_t index) const {
    if (kDirection == Direction::kFromTable) {
      Row(at) = word;
    } else if (IsValid(index)) {
      Entry(at, index) = word;
    }
  }

  INFINI_OPS_INLINE bool IsValid(int64_t index) const {
    return 0 <= index && index < table_rows;
  }

  static INFINI_OPS_INLINE Word& Row(const Addresses<3>& at) {
    return *reinterpret_cast<Word*>(at[GatherPlan::kRows]);
  }

  INFINI_OPS_INLINE Word& Entry(const Addresses<3>& at, int64_t index) const {
    return *reinterpret_cast<Word*>(at[GatherPlan::kTable] +
                                    index * table_stride);
  }

  int64_t table_rows;
  int64_t table_stride;
  DataType index_dtype;
};

// Moves the widest words that the piece has, of `kBytes` or fewer.
template <Direction kDirection, int kBytes = kPackBytes>
Status Move(const GatherPlan& plan, const Piece& piece) {
  using Word = WordOf<kBytes>;
  const int count = kBytes / SizeOf(plan.dtype);
  const Piece words = piece.InPacksOf(count);
  if constexpr (kBytes > 1) {
    const bool fits = piece.axes[0].size % count == 0 &&
                      piece.axes[0].strides[GatherPlan::kIndexes] == 0 &&
                      words.HasPacks<Word>(GatherPlan::kRows, 1) &&
                      words.HasPacks<Word>(GatherPlan::kTable, 1) &&
                      plan.table_stride % kBytes == 0;
    if (count > 1 && !fits) return Move<kDirection, kBytes / 2>(plan, piece);
  }
  const MoveWords<Word, kDirection> task{plan.table_rows, plan.table_stride,
                                         plan.index_dtype};
  if constexpr (kBytes <= 4) {
    if (piece.axes[0].strides[GatherPlan::kIndexes] == 0)
      return LaunchSpread(plan.device, task, words, /*axis=*/0);
  }
  return LaunchTask(plan.device, task, words);
}

}  // namespace

Status MoveRows(const GatherPlan& plan, Direction direction,
                const GatherPlan::Data& data) {
  return ForEachPiece(plan.loop, data, [&](const Piece& piece) {
    return direction == Direction::kFromTable
               ? Move<Direction::kFromTable>(plan, piece)
               : Move<Direction::kToTable>(plan, piece);
  });
}

}  // namespace infini::ops::gpu
