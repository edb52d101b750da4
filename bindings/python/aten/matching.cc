#include "bindings/python/aten/matching.h"

#include <algorithm>
#include <cstdint>
#include <string_view>

#include "bindings/python/errors.h"
#include "bindings/python/producer.h"

namespace infini::ops::python {
namespace {

using aten::Kind;
using Way = AtenMatch::Way;
using Kinds = uint32_t;

template <class... Each>
constexpr Kinds KindsOf(Each... kinds) {
  return (0 | ... | (1u << static_cast<int>(kinds)));
}

constexpr Kinds kNone = 1u << 31;

// By Kind.
constexpr const char* kDescriptions[] = {
    "a tensor",
    "a tensor",
    "a tensor",
    "a list of tensors",
    "a bool",
    "an integer",
    "a number",
    "a number",
    "a string",
    "a dtype",
    "a list of integers",
    "a list of numbers",
    "two lists of integers",
};

// Checks no more than it takes to tell forms apart.
Kinds Classify(nb::handle object) {
  PyObject* value = object.ptr();
  if (object.is_none()) return kNone;
  if (IsTensor(object))
    return KindsOf(Kind::kTensor, Kind::kMutable, Kind::kOutput);
  if (PyBool_Check(value)) return KindsOf(Kind::kBool, Kind::kScalar);
  if (PyLong_Check(value))
    return KindsOf(Kind::kInt, Kind::kFloat, Kind::kScalar, Kind::kIntegers);
  if (PyFloat_Check(value)) return KindsOf(Kind::kFloat, Kind::kScalar);
  if (PyComplex_Check(value)) return KindsOf(Kind::kScalar);
  if (PyUnicode_Check(value)) return KindsOf(Kind::kText, Kind::kDataType);
  if (IsList(object))
    return KindsOf(Kind::kTensors, Kind::kIntegers, Kind::kFloats, Kind::kAxes);
  if (!object.is_type() && nb::hasattr(object, "item")) {  // A scalar of NumPy.
    const nb::object item = object.attr("item")();
    if (!nb::hasattr(item, "item")) return Classify(item);
  }
  return KindsOf(Kind::kDataType);
}

// The further kinds that some function of torch takes an argument for.
Kinds ConversionsOf(const aten::Value& value) {
  constexpr Kinds kNumbers =
      KindsOf(Kind::kBool, Kind::kInt, Kind::kFloat, Kind::kScalar);
  if (const auto* number = value.get<Scalar>()) {
    return number->dtype() == DataType::kFloat64 ? KindsOf(Kind::kBool)
                                                 : kNumbers;
  }
  const auto* view = value.get<aten::Value::View>();
  if (!view) return value.is_given() ? 0 : KindsOf(Kind::kBool, Kind::kText);
  const Tensor& tensor = *view->tensor;
  Kinds kinds = tensor.rank() == (view->is_complex ? 1 : 0) ? kNumbers : 0;
  if (!IsFloat(tensor.dtype())) {
    if (tensor.numel() == 1) kinds |= KindsOf(Kind::kInt, Kind::kIntegers);
    if (tensor.rank() == 2 && tensor.size(0) == 2)
      kinds |= KindsOf(Kind::kAxes);
  }
  return kinds;
}

struct Given {
  PyObject* object;
  Kinds kinds;
  std::string_view keyword;
};

// Where a form stops fitting.
struct Misfit {
  enum Cause {
    kTooMany,
    kUnknown,
    kTwice,
    kWrongType,
    kMissing,
    kNotThisWay,
    kFits
  };

  Cause cause;
  size_t given;  // How many arguments fit before it.
  const aten::Parameter* parameter = nullptr;
};

class Matcher {
 public:
  Matcher(const Arguments& arguments, AtenMatch& match)
      : positional_(arguments.positional), match_(match) {
    for (size_t i = 0; i < positional_; ++i) Add(arguments.values[i], {});
    const size_t keywords = arguments.keyword_count();
    for (size_t i = 0; i < keywords; ++i) {
      const std::string_view name = KeywordOf(arguments, i);
      PyObject* value = arguments.values[positional_ + i];
      if (nb::handle* option = match.options.Find(name)) {
        if (value != Py_None) *option = value;
      } else {
        Add(value, name);
      }
    }
  }

  bool Find(Span<aten::Form> forms) {
    for (const Way way : {Way::kAsInTorch, Way::kWhole, Way::kWithDefaults,
                          Way::kOutputsLast}) {
      for (const aten::Form& form : forms) {
        // An input that is given twice must not be taken for the output.
        if (way == Way::kOutputsLast &&
            Try(form, Way::kWithDefaults).cause == Misfit::kTwice)
          continue;
        if (Try(form, way).cause != Misfit::kFits) continue;
        match_.form = &form;
        match_.way = way;
        return true;
      }
    }
    return false;
  }

  bool FitsAsInTorch(const aten::Form& form) {
    return Try(form, Way::kAsInTorch).cause == Misfit::kFits;
  }

  void Let(size_t index, Kinds kinds) { given_[index].kinds |= kinds; }

  void LetIntegersBeBools() {
    for (Given& given : given_) {
      if (given.kinds & KindsOf(Kind::kInt))
        given.kinds |= KindsOf(Kind::kBool);
    }
  }

  // Names the fault in the form that the caller most likely meant.
  Status Explain(Span<aten::Form> forms) {
    Misfit best{Misfit::kTooMany, 0};
    size_t most = 0;
    for (const aten::Form& form : forms) {
      most = std::max(most, form.parameters.size());
      for (const Way way : {Way::kWithDefaults, Way::kAsInTorch}) {
        const Misfit misfit = Try(form, way);
        if (misfit.cause != Misfit::kNotThisWay &&
            std::pair(misfit.given, misfit.cause) >
                std::pair(best.given, best.cause))
          best = misfit;
      }
    }
    const aten::Parameter* parameter = best.parameter;
    switch (best.cause) {
      case Misfit::kUnknown:
        return InvalidType("has no parameter `", given_[best.given].keyword,
                           "`", forms.size() > 1 ? " in a form that fits" : "");
      case Misfit::kTwice:
        return InvalidType("got two values for `", parameter->name, "`");
      case Misfit::kWrongType:
        return InvalidType("`", parameter->name, "` must be ",
                           kDescriptions[static_cast<int>(parameter->kind)],
                           parameter->takes_none ? " or None" : "", ", got ",
                           TypeNameOf(given_[best.given].object));
      case Misfit::kMissing:
        return InvalidType("`", parameter->name, "` is missing");
      default:
        return InvalidType("takes at most ", most,
                           " positional arguments, got ", positional_);
    }
  }

 private:
  void Add(PyObject* object, std::string_view keyword) {
    given_.push_back({object, Classify(object), keyword});
  }

  Misfit Try(const aten::Form& form, Way way) {
    const Span<aten::Parameter> parameters = form.parameters;
    if (positional_ > parameters.size()) return {Misfit::kTooMany, 0};
    const size_t last = way == Way::kOutputsLast ? form.output_count : 0;
    if (way == Way::kAsInTorch ? positional_ > form.positional_count
        : way == Way::kWhole   ? given_.size() != parameters.size()
                               : last > positional_)
      return {Misfit::kNotThisWay, 0};
    const auto find = [&](auto is_it) {
      return std::find_if(parameters.begin(), parameters.end(), is_it);
    };
    match_.objects.fill({});
    for (size_t i = 0; i < given_.size(); ++i) {
      const Given& given = given_[i];
      const aten::Parameter* parameter =
          i >= positional_
              ? find([&](const auto& p) { return p.name == given.keyword; })
          : way == Way::kAsInTorch
              ? find([&](const auto& p) { return p.position == i; })
          : i + last >= positional_ ? parameters.end() - (positional_ - i)
                                    : &parameters[i];
      if (parameter == parameters.end()) return {Misfit::kUnknown, i};
      nb::handle& slot = match_.objects[parameter - parameters.begin()];
      if (slot) return {Misfit::kTwice, i, parameter};
      // By position, a None is rather another form's attribute than an output.
      const bool takes_none = parameter->takes_none &&
                              (parameter->kind != Kind::kOutput ||
                               i >= positional_ || way == Way::kWithDefaults);
      if (!(given.kinds &
            (KindsOf(parameter->kind) | (takes_none ? kNone : 0))))
        return {Misfit::kWrongType, i, parameter};
      slot = given.object;
      match_.takers[i] = parameter;
    }
    for (size_t i = 0; i < parameters.size(); ++i) {
      if (parameters[i].required && !match_.objects[i])
        return {Misfit::kMissing, given_.size(), &parameters[i]};
    }
    return {Misfit::kFits, given_.size()};
  }

  SmallVector<Given, aten::kMaxParameters> given_;
  size_t positional_;
  AtenMatch& match_;
};

}  // namespace

Status MatchAten(const aten::Definition& definition, const Arguments& arguments,
                 AtenMatch& match) {
  Matcher matcher(arguments, match);
  if (matcher.Find(definition.forms)) return {};
  matcher.LetIntegersBeBools();
  return matcher.Find(definition.forms) ? Status()
                                        : matcher.Explain(definition.forms);
}

Status CheckTorchAgrees(const aten::Definition& definition,
                        const Arguments& arguments, const AtenMatch& match,
                        const aten::Value* values) {
  const size_t count = arguments.positional;
  const bool is_as_in_torch = match.way == Way::kAsInTorch;
  SmallVector<const aten::Form*, 8> candidates;
  for (const Span<aten::Form> forms :
       {is_as_in_torch ? Span<aten::Form>() : definition.forms,
        definition.rivals}) {
    for (const aten::Form& form : forms) {
      if (count <= form.positional_count) candidates.push_back(&form);
    }
  }
  if (candidates.empty()) return {};

  AtenMatch torchs;
  Matcher matcher(arguments, torchs);
  // torch converts nothing where a signature fits as it is. After all of a
  // form's inputs, an output is no number, though it may be 0-d.
  for (size_t i = 0; i < count && !is_as_in_torch; ++i) {
    const aten::Parameter* taker = match.takers[i];
    if (match.way == Way::kWhole && taker->kind == aten::Kind::kOutput)
      continue;
    matcher.Let(i,
                ConversionsOf(values[taker - match.form->parameters.begin()]));
  }
  for (const aten::Form* form : candidates) {
    if (!matcher.FitsAsInTorch(*form)) continue;
    for (size_t i = count; i-- > 0;) {
      const std::string_view ours = match.takers[i]->name;
      if (ours == torchs.takers[i]->name) continue;
      return InvalidType(
          "`", ours, "` must be given by name here, since torch ",
          "would take that argument for `", torchs.takers[i]->name, "`");
    }
  }
  return {};
}

}  // namespace infini::ops::python
