#include <algorithm>
#include <cmath>
#include <cstdint>

#include "ops/apply_token_bitmask_inplace/extent.h"
#include "platforms/cpu/tasks.h"
#include "platforms/cpu/vector-inl.h"
#include "platforms/portable/arrays.h"
#include "platforms/portable/rounding.h"

INFINI_OPS_BEGIN_KERNEL

// Masks up to a block of logits, as plain bits.
template <DataType kDtype>
void MaskBlock(const View1D& logits, const View1D& words, int64_t count) {
  using Bits = Element<BitsOf(kDtype)>;
  const Tag<Bits> tag;
  const Vector<Bits> forbidden =
      hn::Set(tag, hwy::BitCastScalar<Bits>(
                       hwy::ConvertScalarTo<Element<kDtype>>(-INFINITY)));
  Buffer buffer;
  const bool direct = logits.IsArrayOf(kDtype);
  if (!direct) Convert(logits, buffer.As(kDtype), count);
  Bits* const x = reinterpret_cast<Bits*>(direct ? logits.data : buffer.bytes);
  ForEachVector<kLanes<Bits>>(
      count, [&](uint64_t i, int64_t lanes) INFINI_OPS_INLINE_LAMBDA {
        const uint64_t bits =
            ReadAt<uint32_t>(words.From(i / kTokensPerWord).data) >>
            i % kTokensPerWord;
        const auto allowed =
            hn::LoadMaskBits(tag, reinterpret_cast<const uint8_t*>(&bits));
        Store(hn::IfThenElse(allowed, Load(x + i, lanes), forbidden), x + i,
              lanes);
      });
  if (!direct) Convert(buffer.As(kDtype), logits, count);
}

class ApplyTokenBitmaskInplaceKernel final
    : public Kernel<ApplyTokenBitmaskInplace> {
 public:
  explicit ApplyTokenBitmaskInplaceKernel(const Args& args)
      : rows_(SharedRows(args)),
        tokens_(args.vocab_size.value_or(SharedTokens(args))) {
    VisitDataType<ApplyTokenBitmaskInplace::kDataTypes>(
        args.logits.dtype(), [&](auto dtype) { mask_ = &MaskBlock<dtype()>; });
  }

  Status Run(const Args& args) const override {
    if (rows_ == 0 || tokens_ == 0) return {};
    if (!args.indices.defined()) {
      MaskRows(args, rows_, [](int64_t i) { return i; });
      return {};
    }
    // Two threads must not get a row that is named twice.
    const int64_t count = args.indices.size(0);
    Scratch scratch(Scratch::kOfCall);
    char* const memory = scratch.Reserve(count * sizeof(int64_t));
    if (!memory) return OutOfMemory(count * sizeof(int64_t));
    int64_t* const named = Arena(memory).Take<int64_t>(count);
    Convert(View1D::Along(args.indices),
            {memory, sizeof(int64_t), DataType::kInt64}, count);
    int64_t* const end = std::remove(named, named + count, -1);
    std::sort(named, end);
    MaskRows(args, std::unique(named, end) - named,
             [&](int64_t i) { return named[i]; });
    return {};
  }

 private:
  template <class RowAt>
  void MaskRows(const Args& args, int64_t count, RowAt row_at) const {
    // A vector has only row 0, so it needs no stride.
    const View2D logits = View2D::Of(args.logits);
    const View2D bitmask = View2D::Of(args.bitmask);
    const int64_t blocks = DivideUp(tokens_, kBlock);
    const auto work = [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        const int64_t row = row_at(i / blocks), start = i % blocks * kBlock;
        mask_(logits[row].From(start),
              bitmask[row].From(start / kTokensPerWord),
              std::min(kBlock, tokens_ - start));
      }
    };
    ParallelFor(count * blocks, tokens_ / blocks, work);
  }

  int64_t rows_;
  int64_t tokens_;
  void (*mask_)(const View1D&, const View1D&, int64_t) = nullptr;
};

INFINI_OPS_END_KERNEL
