// Any failure ends this program. A server would pass the Status on instead.

#ifndef GENERATE_FAIL_H_
#define GENERATE_FAIL_H_

#include <infini/ops/runtime/status.h>

#include <cstdlib>
#include <iostream>
#include <utility>

namespace generate {

namespace ops = infini::ops;

[[noreturn]] void Fail(const auto&... parts) {
  ((std::cerr << "generate: ") << ... << parts) << '\n';
  std::exit(EXIT_FAILURE);
}

inline void Check(const ops::Status& status) {
  if (!status.ok()) Fail(status.message());
}

template <class T>
T Check(ops::StatusOr<T> result) {
  Check(result.status());
  return *std::move(result);
}

}  // namespace generate

#endif  // GENERATE_FAIL_H_
