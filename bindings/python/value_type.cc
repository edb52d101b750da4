#include "bindings/python/value_type.h"

namespace infini::ops::python {

namespace nb = nanobind;

void MakeValueType(nb::handle type, const std::vector<const char*>& names) {
  const auto fields = [names](nb::handle self) {
    nb::list values;
    for (const char* name : names) values.append(self.attr(name));
    return nb::tuple(values);
  };
  const auto define = [&](const char* name, auto method, auto... extra) {
    nb::cpp_function_def(method, nb::scope(type), nb::name(name),
                         nb::is_method(), extra...);
  };
  define("__reduce__", [fields](nb::handle self) {
    return nb::make_tuple(self.type(), fields(self));
  });
  define(
      "__eq__",
      [fields](nb::handle self, nb::handle other) {
        return self.type().is(other.type()) &&
               fields(self).equal(fields(other));
      },
      nb::arg("other").none());
  define("__repr__", [names](nb::handle self) {
    nb::list parts;
    for (const char* name : names)
      parts.append(nb::str("{}={!r}").format(name, nb::getattr(self, name)));
    return nb::str("{}({})").format(self.type().attr("__name__"),
                                    nb::str(", ").attr("join")(parts));
  });
  type.attr("__hash__") = nb::none();
}

}  // namespace infini::ops::python
