"""Compares the C headers with the ABI that released_abi.c records."""

import re


def _spaced(text):
    return " ".join(text.split()).replace("( ", "(")


def declarations(text):
    """Returns each function's declaration by its name, with single spaces."""
    found = re.finditer(r"^\w[\w *]* (infini_ops_\w+)\([^)]*\);", text, re.MULTILINE)
    # The name of a setter's value is no part of the ABI, nor of a struct.
    return {
        m[1]: re.sub(r"(_config_set_.*) \w+\);", r"\1);", _spaced(m[0])) for m in found
    }


def _structs(text, suffix):
    """Returns each struct's fields, by the name of its operator's function."""
    text = re.sub(r"//.*", "", text)
    found = re.findall(rf"struct (infini_ops_\w+)_{suffix} {{(.*?)}}", text, re.DOTALL)
    return {name: list(map(_spaced, body.split(";")[:-1])) for name, body in found}


def check_structs(headers, record):
    """Asserts that each operator's struct has the recorded fields, in their order.

    They are the parameters of its positional function, and then its `_named` ones.
    """
    functions, named = declarations(record), _structs(record, "named")
    structs = _structs(headers, "args")
    assert structs and named.keys() <= structs.keys()
    for name, fields in structs.items():
        parameters = functions[name].removesuffix(");").split(", ")[2:]
        released = ["size_t struct_size", *parameters, *named.get(name, [])]
        assert fields[: len(released)] == released, (
            f"{name}_args must begin with its released fields. "
            "A new parameter is Named, and comes last in the schema."
        )
        added = "".join(f"{field}; " for field in fields[len(released) :])
        assert not added, f"Add to `struct {name}_named` in released_abi.c: {added}"


def with_struct_functions(released):
    """Adds the functions that come with each operator's positional one."""
    options = "(const infini_ops_handle* handle, const infini_ops_config* config, "
    derived = {}
    for name in (name for name, text in released.items() if options in text):
        args = f"const {name}_args* args"
        derived[f"{name}_call"] = f"infini_ops_status {name}_call{options}{args});"
        derived[f"{name}_workspace_size"] = (
            f"infini_ops_status {name}_workspace_size("
            f"const infini_ops_config* config, {args}, size_t* size_in_bytes);"
        )
        derived[f"{name}_output_shape"] = (
            f"infini_ops_status {name}_output_shape("
            f"{args}, int32_t output, int64_t* shape, int32_t* ndim);"
        )
    return released | derived
