#include "bindings/python/aten/matching.h"

#include <algorithm>
#include <cstdint>
#include <string_view>

#include "bindings/python/errors.h"
#include "bindings/python/producer.h"

namespace infini::ops::python {
namespace {

using aten::Kind;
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

struct Given {
  PyObject* object;
  Kinds kinds;
  std::string_view keyword;
};

enum class Way { kWhole, kWithDefaults, kOutputsLast };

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
    for (const Way way : {Way::kWhole, Way::kWithDefaults, Way::kOutputsLast}) {
      for (const aten::Form& form : forms) {
        // An input that is given twice must not be taken for the output.
        if (way == Way::kOutputsLast &&
            Try(form, Way::kWithDefaults).cause == Misfit::kTwice)
          continue;
        if (Try(form, way).cause != Misfit::kFits) continue;
        match_.form = &form;
        return true;
      }
    }
    return false;
  }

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
      const Misfit misfit = Try(form, Way::kWithDefaults);
      if (misfit.cause != Misfit::kNotThisWay &&
          std::pair(misfit.given, misfit.cause) >
              std::pair(best.given, best.cause))
        best = misfit;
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
    if (way == Way::kWhole ? given_.size() != parameters.size()
                           : last > positional_)
      return {Misfit::kNotThisWay, 0};
    match_.objects.fill({});
    for (size_t i = 0; i < given_.size(); ++i) {
      const Given& given = given_[i];
      const aten::Parameter* parameter =
          i >= positional_ ? std::find_if(parameters.begin(), parameters.end(),
                                          [&](const auto& p) {
                                            return p.name == given.keyword;
                                          })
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

}  // namespace infini::ops::python
