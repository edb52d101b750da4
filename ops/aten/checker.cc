#include "ops/aten/checker.h"

#include <algorithm>
#include <utility>

#include "platforms/torch/backend.h"
#include "platforms/torch/compose.h"

namespace infini::ops::aten {
namespace {

// From here on, torch's threads and vectors repay the cost of calling it.
constexpr int64_t kManyElements = 1 << 16;

// Returns the elements if they are few, and a row of `T` in the CPU's memory.
template <class T>
std::optional<Span<T>> AtHand(const Value& value, DataType dtype) {
  const auto* view = value.get<Value::View>();
  if (!view) return std::nullopt;
  const Tensor& tensor = *view->tensor;
  if (!tensor.device().is_cpu() || tensor.dtype() != dtype ||
      tensor.numel() > kManyElements || !FitsTorch(tensor) ||
      !IsContiguous(tensor))
    return std::nullopt;
  return Span<T>(static_cast<const T*>(tensor.data()), tensor.numel());
}

// Gives `visit` such elements of either type of index. Returns whether it did.
template <class Visit>
bool VisitAtHand(const Value& value, Visit visit) {
  if (const auto wide = AtHand<int64_t>(value, DataType::kInt64)) {
    visit(*wide);
  } else if (const auto narrow = AtHand<int32_t>(value, DataType::kInt32)) {
    visit(*narrow);
  } else {
    return false;
  }
  return true;
}

}  // namespace

const Value& Checker::operator[](Name name) const {
  static const Value* const kLeftOut = new Value;
  const Span<Parameter> parameters = call_.form.parameters;
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (parameters[i].name[0] == name[0] && parameters[i].name == name)
      return call_.arguments[i];
  }
  return *kLeftOut;
}

int64_t Checker::IntegerOr(Name name, int64_t otherwise) const {
  const Scalar* number = (*this)[name].get<Scalar>();
  return number ? number->AsInteger() : otherwise;
}

std::optional<DataType> Checker::DataTypeOf(Name name) const {
  const auto* view = (*this)[name].get<Value::View>();
  return view ? std::optional(view->tensor->dtype()) : std::nullopt;
}

Integers Checker::ShapeOf(Name name) { return ShapeOfValue((*this)[name]); }

Integers Checker::ShapeOfValue(const Value& tensor) {
  if (const auto* view = tensor.get<Value::View>()) {
    Integers shape = view->tensor->shape();
    if (view->is_complex) shape.pop_back();
    return shape;
  }
  if (!tensor.is_given() || !status_.ok()) return {};
  const StatusOr<Facts> facts = Backend::Get().FactsOf(tensor);
  if (facts.ok()) return facts->shape;
  status_ = facts.status();
  return {};
}

std::vector<int64_t> Checker::ElementsOf(Name name) {
  std::vector<int64_t> elements;
  const Value& tensor = (*this)[name];
  const auto copy = [&](auto row) { elements.assign(row.begin(), row.end()); };
  if (!status_.ok() || VisitAtHand(tensor, copy)) return elements;
  return Fetch(tensor("reshape", kLast));
}

bool Checker::ExpectRank(Name name, size_t least, size_t most) {
  if (!Has(name)) return status_.ok();
  const Integers shape = ShapeOf(name);
  const bool is_low = shape.size() < least;
  return Expect(!is_low && shape.size() <= most, name, "have ",
                least == most ? ""
                : is_low      ? "at least "
                              : "at most ",
                is_low ? least : most, " dimensions, got shape ", shape);
}

bool Checker::ExpectShape(Name name, const Integers& shape) {
  const Value& tensor = (*this)[name];
  if (!tensor.is_given()) return status_.ok();
  const Integers given = ShapeOfValue(tensor);
  return Expect(given == shape, name, "have shape ", shape, ", got ", given);
}

void Checker::ExpectIndexes(Name name, int64_t least, int64_t most,
                            std::optional<int64_t> ignored) {
  const Value& tensor = (*this)[name];
  const Integers shape = ShapeOfValue(tensor);
  if (!status_.ok() || !tensor.is_given() ||
      std::count(shape.begin(), shape.end(), 0))
    return;
  const auto judge = [&](const auto& indexes) {
    // The sign bit tells of any stray, in a loop that can use vectors.
    uint64_t signs = 0;
    for (const uint64_t index : indexes)
      signs |= (index - least) | (most - index);
    if (signs >> 63 == 0) return;
    for (const int64_t index : indexes) {
      if ((index >= least && index <= most) || index == ignored) continue;
      status_ = Failure(StatusCode::kOutOfRange, "`", name,
                        "` must hold indexes from ", least, " to ", most,
                        ", got ", index);
      return;
    }
  };
  if (VisitAtHand(tensor, judge)) return;
  const Value counted =
      ignored ? tensor("masked_fill.Scalar", tensor == *ignored, least)
              : tensor;
  const Value ends = counted("aminmax");
  if (is_on_cpu())
    return judge(Fetch(Call("stack", Value::List{ends[0], ends[1]})));
  status_ =
      Call("_assert_async", (ends[0] >= least) & (ends[1] <= most)).status();
}

std::vector<int64_t> Checker::Fetch(const Value& vector) {
  const Value integers = As(vector, DataType::kInt64);
  status_ = integers.status();
  if (!status_.ok()) return {};
  StatusOr<std::vector<int64_t>> elements = Backend::Get().Fetch(integers);
  if (elements.ok()) return std::move(*elements);
  status_ = elements.status();
  return {};
}

}  // namespace infini::ops::aten
