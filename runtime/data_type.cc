#include "infini/ops/runtime/data_type.h"

namespace infini::ops {

std::ostream& operator<<(std::ostream& stream, DataType dtype) {
  return stream << NameOf(dtype);
}

std::ostream& operator<<(std::ostream& stream, DataTypeSet dtypes) {
  const char* separator = "";
  for (int i = 0; i < kDataTypeCount; ++i) {
    if (const auto dtype = static_cast<DataType>(i); dtypes.contains(dtype)) {
      stream << separator << dtype;
      separator = ", ";
    }
  }
  return stream;
}

}  // namespace infini::ops
