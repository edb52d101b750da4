"""Other names for built-ins, since a file cannot export a name that it shadows."""

BuiltinCcInfo = CcInfo
builtin_cc_common = cc_common
