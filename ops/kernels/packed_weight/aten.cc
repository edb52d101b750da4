#include "ops/kernels/packed_weight/aten.h"

#include <cstdint>

#include "platforms/torch/arithmetic.h"

namespace infini::ops::aten {
namespace {

// Tensors of [tiles, groups or 1, columns of a group or 1, rows].
class Fields {
 public:
  Fields(const WeightLayout& layout, const Value& bytes, int64_t tiles)
      : layout_(layout),
        count_(tiles),
        tiles_(bytes("narrow", 0, 0, tiles * layout.tile_bytes())(
            "view", Integers{tiles, layout.tile_bytes()})) {}

  Value Weights() const {
    const WeightLayout& l = layout_;
    if (l.codes == Codes::kFloat32) return Read(0, DataType::kFloat32);
    const Value weights = Numbers() * Scales();
    if (l.offset != Offset::kMinimum) return weights;
    return weights -
           Floats(l.offset_at(), DataType::kFloat16) *
               Floats(l.group_minimums_at(), DataType::kUInt8, l.groups());
  }

 private:
  Value Read(int start, DataType dtype, int count = 1) const {
    return tiles_("narrow", 1, start * kPanelRows,
                  count * kPanelRows * SizeOf(dtype))(
        "reshape", kLast)("clone")("view.dtype", dtype)(
        "view", Integers{count_, count, 1, kPanelRows});
  }

  Value Floats(int start, DataType dtype, int count = 1) const {
    return As(Read(start, dtype, count), DataType::kFloat32);
  }

  // As WeightLayout::PairOf.
  Value StoredCodes() const {
    const int bits = layout_.bits, chunks = layout_.depth / kChunk;
    const Value words = Read(0, DataType::kInt32, chunks * bits)(
        "view", Integers{count_, chunks, bits, kPanelRows});
    const Value column = Range(kChunk, tiles_), half = column % 2 * 16;
    const Value step = column("floor_divide.Scalar", 8);
    const Value lane = column("floor_divide.Scalar", 2) % 4;
    const auto bits_of = [&](const Value& word, const Value& shift, int mask) {
      return words("index_select", 2, word)(
                 "bitwise_right_shift.Tensor",
                 As(shift + half, DataType::kInt32)("unsqueeze", 1)) &
             mask;
    };
    Value codes = bits == 8 ? bits_of(step("floor_divide.Scalar", 2) * 4 + lane,
                                      step % 2 * 8, 255)
                            : bits_of(lane, step * 4, 15);
    for (int bit = 4; bits < 8 && bit < bits; ++bit)
      codes = codes + bits_of(lane * 0 + bit, lane * 4 + step, 1) * (1 << bit);
    return codes("view",
                 Integers{count_, layout_.groups(), layout_.group, kPanelRows});
  }

  Value Numbers() const {
    const Value codes = StoredCodes();
    if (layout_.codes == Codes::kE4M3) {
      return As(
          As(codes, DataType::kUInt8)("view.dtype", DataType::kFloat8E4M3),
          DataType::kFloat32);
    }
    if (layout_.codes == Codes::kE2M1) {
      const Value size = As(codes & 7, DataType::kFloat32);
      return Where(size <= 4, size / 2, Where(size <= 6, size - 2, 6)) *
             (As(codes & 8, DataType::kFloat32) / -4 + 1);
    }
    return As(codes, DataType::kFloat32) -
           (layout_.offset == Offset::kZeroPoint
                ? Floats(layout_.offset_at(), DataType::kUInt8)
                : Value(layout_.fixed_zero()));
  }

  Value Scales() const {
    const WeightLayout& l = layout_;
    if (l.group_scale == GroupScale::kE8M0) {
      const Value codes =
          As(Read(l.group_scales_at(), DataType::kUInt8), DataType::kInt32);
      const Value ends = As((codes == 0) | (codes == 255), DataType::kInt32);
      return (codes * (1 << 23) + ends * (1 << 22))("view.dtype",
                                                    DataType::kFloat32);
    }
    const Value of_tile =
        Floats(l.tile_scale_at(), l.tile_scale == TileScale::kFloat16
                                      ? DataType::kFloat16
                                      : DataType::kFloat32);
    if (l.group_scale == GroupScale::kNone) return of_tile;
    return of_tile * Floats(l.group_scales_at(),
                            l.group_scale == GroupScale::kInt8
                                ? DataType::kInt8
                                : DataType::kFloat8E4M3,
                            l.groups());
  }

  WeightLayout layout_;
  int64_t count_;
  Value tiles_;
};

}  // namespace

Value Dequantized(const PackedWeight& w, const Value& bytes) {
  const int64_t tiles = w.panels() * w.tiles, k = w.k();
  const Value flat = bytes("reshape", kLast);
  if (tiles == 0)
    return As(flat("new_zeros", Integers{w.n, k}), DataType::kFloat32);
  const Value matrix =
      Fields(w.layout, flat, tiles)
          .Weights()("view", Integers{w.panels(), k, kPanelRows})(
              "transpose.int", 1, 2)(
              "reshape", Integers{w.panels() * kPanelRows, k})("narrow", 0, 0,
                                                               w.n);
  if (!w.is_irregular) return matrix;
  const Value order = flat("narrow", 0, tiles * w.layout.tile_bytes(),
                           k * SizeOf(DataType::kInt32))("clone")(
      "view.dtype", DataType::kInt32);
  return matrix("index_select", 1, order("argsort"));
}

}  // namespace infini::ops::aten
