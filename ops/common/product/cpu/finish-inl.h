// No include guard: product.cc reads this once per instruction set.

#include <algorithm>
#include <cstdint>

#include "ops/common/product/product.h"
#include "platforms/cpu/dot-inl.h"

INFINI_OPS_BEGIN_KERNEL

// Writes `count` elements of a row of `out`, from their dot products. `sums`
// has room for whole vectors, and is overwritten.
template <class Sum>
void FinishRow(const Product& product, int64_t batch, int64_t row,
               int64_t column, int64_t count, Sum* sums) {
  constexpr DataType kSum = kDataTypeOf<Sum>;
  const Tag<Sum> tag;
  const auto strip = [&](const Matrices& matrices) {
    return Strip{matrices.At(batch, row, column), matrices.column_stride,
                 product.dtype};
  };
  if (product.alpha != 1 && product.depth > 0) {
    const auto alpha = hn::Set(tag, product.alpha);
    for (int64_t i = 0; i < count; i += kLanes<Sum>)
      hn::StoreU(alpha * hn::LoadU(tag, sums + i), tag, sums + i);
  }
  for (int64_t done = 0; product.c.data && done < count; done += kBlock) {
    const int64_t length = std::min(kBlock, count - done);
    const auto beta = hn::Set(tag, product.beta);
    Buffer buffer;
    const Sum* addends =
        AsArray<kSum>(strip(product.c).From(done), length, buffer);
    ForEachVector<kLanes<Sum>>(length, [&](int64_t i, int64_t lanes) HWY_ATTR {
      Sum* const at = sums + done + i;
      hn::StoreU(hn::MulAdd(beta, Load(addends + i, lanes), hn::LoadU(tag, at)),
                 tag, at);
    });
  }
  Convert(StripOf(sums), strip(product.out), count);
}

INFINI_OPS_END_KERNEL
