"""Other names for built-ins, since a file cannot export a name that it shadows."""

BuiltinCcInfo = CcInfo  # buildifier: disable=native-cc-info
builtin_cc_common = cc_common  # buildifier: disable=native-cc-common
