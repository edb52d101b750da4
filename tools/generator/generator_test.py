import ast
import subprocess

import pytest

from tools.generator import config, parser, render, triton_source

SCHEMA = '''\
@operator(
    dtypes=["bool", *FLOATS],
    in_place=["input"],
    short_forms=["input, sort, out"],
)
def top_k(
    input: Tensor,
    bias: Tensor | None = None,
    seed: PerCall[int] = 7,
    sort: bool = True,
    *,
    out: Output,
) -> None:
    """Picks the best.

    A "quoted" \\\\ word.
    """
'''


def parse(folder, text):
    path = folder / "schema.py"
    path.write_text(text)
    return parser.parse(path, "top_k")


@pytest.mark.parametrize(
    ("old", "new", "line", "message"),
    [
        ("bias: Tensor | None", "bias: Tensr", 8, "`bias` must be one of Tensor"),
        ("sort: bool", "sort", 10, "`sort` must be one of Tensor"),
        ("sort: bool = True", "sort: bool = 0.5", 10, "cannot default to 0.5"),
        ("sort: bool = True", "sort: float = 1e999", 10, "cannot default to inf"),
        ("sort: bool = True", "sort: bool = x", 10, "must be a literal"),
        ("sort: bool = True", "sort: Tensor | None = None", 10, "out of order"),
        ("sort:", "stream:", 10, "the name `stream` is reserved"),
        ("sort:", "default:", 10, "the name `default` is reserved"),
        ("sort:", "seed:", 10, "`seed` is declared twice"),
        ("    *,", "    *rest,", 11, "must be a plain parameter"),
        ("out: Output", "out: int", 12, "out of order"),
        (
            "input: Tensor",
            "input: PerCall[Mutable]",
            7,
            "cannot be PerCall",
        ),
        ("input: Tensor,", "input: Tensor,,", 7, "invalid syntax"),
        ('"bool"', '"float33"', 2, "unknown dtype `float33`"),
        ('["bool", *FLOATS]', "REALS", 2, "unknown set `REALS`"),
        ('["bool", *FLOATS]', "[]", 2, "`dtypes` is empty"),
        ("in_place", "inplace", 3, "unknown option `inplace`"),
        ('["input"]', '["out"]', 3, "`in_place` must name inputs"),
        ('in_place=["input"]', 'dtypes_of={"sort": ANY}', 3, "must name tensors"),
        ('in_place=["input"]', 'dtypes_of=["bias"]', 3, "expected a dict"),
        (
            'in_place=["input"]',
            'mutable_with={"input": "sort"}',
            3,
            "optional attribute",
        ),
        (
            'in_place=["input"]',
            'allocated_with={"out": "sort"}',
            3,
            "must name optional outputs",
        ),
        ('in_place=["input"]', 'allocated_with={"out": "seed"}', 3, "bool attribute"),
        ("out: Output", "out: Output | None", 6, "`allocated_with` must name `out`"),
        ("sort: bool = True", "sort: Sequence[int] = (0.5,)", 10, "cannot default to"),
        ('in_place=["input"]', 'input_or_output="bias"', 3, "where a short form ends"),
        ('in_place=["input"]', "input_or_output=True", 3, "expected a string"),
        ('["input"]', '"input"', 3, "expected a list of strings"),
        ("sort, out", "sort, output", 4, "unknown or repeated name, `output`"),
        ("input, sort", "bias, sort", 4, "leaves out `input`"),
        (
            '"input, sort, out"',
            '"input, sort, out", "input, seed, out"',
            4,
            "Python would read the form as an earlier one",
        ),
        (
            '"input, sort, out"',
            '"input, sort, out", "out, sort, input"',
            4,
            "same types as an earlier one",
        ),
        ("sort: bool", "sort: Named[bool]", 10, "out of order"),
        ("    out:", "    k: Named[int] = 1,\n    out:", 13, "out of order"),
        (") -> None", "    k: Named[int],\n) -> None", 13, "must be optional"),
        (
            ") -> None",
            "    k: Named[int | None] = 1,\n) -> None",
            13,
            "that is its default",
        ),
        ("def top_k", "def topk", 6, "must be `top_k`"),
        ('"""Picks', 'x = """Picks', 6, "needs a docstring"),
        ("@operator", "@op", 6, "needs one decorator"),
    ],
)
def test_a_mistake_names_its_file_and_line(tmp_path, old, new, line, message):
    with pytest.raises(parser.SchemaError) as caught:
        parse(tmp_path, SCHEMA.replace(old, new))
    assert str(caught.value).startswith(f"{tmp_path}/schema.py:{line}: ")
    assert message in str(caught.value)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"with_ranks"', '"sort"', "`sort` must be Named, as `ranks` is"),
        ("= False", "= True", "`with_ranks` must default to False"),
        ("sort, out", "with_ranks, out", "is Named, so no form may have it"),
    ],
)
def test_a_named_output_cannot_change_an_earlier_call(tmp_path, old, new, message):
    schema = SCHEMA.replace(
        'in_place=["input"]', 'allocated_with={"ranks": "with_ranks"}'
    )
    named = "    ranks: Named[Output | None],\n    with_ranks: Named[bool] = False,\n"
    schema = schema.replace(") -> None", f"{named}) -> None")
    assert len(parse(tmp_path, schema).named) == 2
    with pytest.raises(parser.SchemaError, match=message):
        parse(tmp_path, schema.replace(old, new))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("return input.shape", "expected an assignment"),
        ("rows = input.shape", "`out.shape` is missing"),
        ("sort = 1", "`sort` has a value already"),
        ("bias.shape = ()", "expected an output's shape"),
        ("out.shape = out.shape = ()", "expected an output's shape, once"),
        ("out.shape = input.ndim", "expected a shape, got `input.ndim`"),
        ("out.shape = (input.shape,)", "expected an integer, got `input.shape`"),
        ("out.shape = (seed,)", "an attribute that is not PerCall; got `seed`"),
        ("out.shape = sort.shape", "expected a tensor"),
        ("out.shape = (input,)", "`input` is no integer"),
        ("out.shape = () if input is None else ()", "`input` is never None"),
        ("out.shape = (input.ndim / 2,)", "cannot use `input.ndim / 2`"),
    ],
)
def test_a_mistake_in_a_shape_has_its_line(tmp_path, body, message):
    with pytest.raises(parser.SchemaError, match=f"schema.py:18: .*{message}"):
        parse(tmp_path, f"{SCHEMA}    {body}\n")


def test_a_shape_goes_to_cpp_and_to_torch(tmp_path):
    body = "out.shape = (*input.shape[:-1], 1 if bias is None else bias.numel() // 2)"
    files = render.render(parse(tmp_path, f"{SCHEMA}    {body}\n"), {"cpu": "a.cc"})
    assert body in files["top_k_torch.json"] and body in files["top_k.md"]
    assert (
        "shapes::Join({shapes::Slice(args.input.shape(), 0, (-1)), Tensor::Shape{"
        "((!args.bias.defined()) ? int64_t(1) : "
        "int64_t(shapes::FloorDivide(args.bias.numel(), 2)))}})"
    ) in files["top_k.cc"]


def test_a_mistake_fails_the_program_without_a_traceback(tmp_path):
    schema = tmp_path / "schema.py"
    schema.write_text(SCHEMA.replace("Output", "Ouput"))
    flags = ["--name=top_k", f"--schema={schema}", f"--output={tmp_path}"]
    result = subprocess.run(
        ["tools/generator/generator.sh", *flags], capture_output=True, text=True
    )
    assert result.returncode == 1
    assert result.stderr.startswith(f"{schema}:12: `out` must be one of")
    assert list(tmp_path.iterdir()) == [schema]


def test_every_file_follows_the_schema(tmp_path):
    files = render.render(parse(tmp_path, SCHEMA), {"cpu": "a.cc", "nvidia": "b.cu"})
    header = files["top_k.h"]
    assert "extern template class Operator<TopK>;" in header
    assert "Args{input, std::nullopt, 7, sort, out}" in header
    assert "CacheKey(args.input, args.bias, args.sort, args.out)" in header
    assert "static Status CheckValues(" in header
    assert (
        "{Device::Type::kNvidia, kNativeImplementation, &gpu::MakeTopKKernel}"
        in files["top_k.cc"]
    )
    assert '#include "b.cu"' in files["top_k_gpu.cu"]
    assert (
        "ops.top_k(input, sort=True, out=None, *, bias=None, seed=7, **options)"
        in files["top_k.md"]
    )
    stub = ast.parse(files["top_k.pyi"])
    assert [node.name for node in stub.body] == ["top_k", "top_k", "TopK"]
    assert ast.get_docstring(stub.body[0]) == 'Picks the best.\n\nA "quoted" \\ word.'


def test_the_c_function_and_the_allocating_call_follow_the_schema(tmp_path):
    schema = SCHEMA.replace("sort: bool = True", "sort: bool = True, k: int | None = 3")
    files = render.render(parse(tmp_path, schema), {"cpu": "a.cc"})
    assert (
        "const infini_ops_config* config, const DLTensor* input, const DLTensor* bias,"
        " int64_t seed, bool sort, const int64_t* k, const DLTensor* out);"
    ) in files["top_k_c.h"]
    assert (
        "StatusOr<T> Call(const Tensor& input, const Tensor& bias = std::nullopt,"
        " int64_t seed = 7, bool sort = true, std::optional<int64_t> k = 3)"
    ) in files["top_k.h"]


CONFIG = '''\
@config
class TileConfig:
    """How to tile."""

    rows: int = 64
    """A tile's rows."""
    slack: float = 0.5
    """What may stay empty."""
'''


def parse_config(folder, text):
    (folder / "tile_config.py").write_text(text)
    return config.parse(folder / "tile_config.py", "tile_config")


def test_every_file_of_a_config_follows_its_class(tmp_path):
    files = config.render(parse_config(tmp_path, CONFIG))
    assert "return CacheKey(rows, slack);" in files["tile_config.h"]
    assert "// A tile's rows.\n  int64_t rows = 64;" in files["tile_config.h"]
    assert (
        "set_slack(infini_ops_config* config, double value);"
        in files["tile_config_c.h"]
    )
    assert '{"implementation_index", "rows", "slack"}' in files["tile_config_python.cc"]
    assert (
        "TileConfig(implementation_index=None, rows=64, slack=0.5)"
        in files["tile_config.md"]
    )
    (stub,) = ast.parse(files["tile_config.pyi"]).body
    assert "rows: int=64, slack: float=0.5" in ast.unparse(stub)


@pytest.mark.parametrize(
    ("old", "new", "line", "message"),
    [
        ("class TileConfig", "class Tile", 1, "must have one class, `TileConfig`"),
        ("@config", "@other", 2, "needs @config and a docstring"),
        ("int = 64", "int", 5, "with a default and a docstring"),
        ("int = 64", 'str = ""', 5, "is a bool, an int or a float"),
        ("int = 64", "int = 0.5", 5, "cannot default to 0.5"),
        ('"""What may stay empty."""', "", 7, "with a default and a docstring"),
        ("slack:", "rows:", 7, "`rows` is declared twice"),
        ("slack:", "implementation_index:", 7, "is reserved"),
    ],
)
def test_a_mistake_in_a_config_has_its_line(tmp_path, old, new, line, message):
    with pytest.raises(parser.SchemaError, match=f"config.py:{line}: .*{message}"):
        parse_config(tmp_path, CONFIG.replace(old, new))


def test_variants_get_the_indexes_that_follow_the_native_one(tmp_path):
    kernels = {"cpu": "a.cc", "nvidia": "b.cu"}
    unit = render.render(parse(tmp_path, SCHEMA), kernels, {"nvidia": 2})["top_k.cc"]
    assert unit.count("Device::Type::kCpu") == 1
    assert unit.count("Device::Type::kNvidia") == 3
    assert "kNvidia, kNativeImplementation + 2, &gpu::MakeTopKKernel}" in unit


def test_a_triton_kernels_defaults_are_read_and_a_mistake_has_its_line(tmp_path):
    path = tmp_path / "triton_kernel.py"
    path.write_text("def f(x, A: tl.constexpr = 8, B: tl.constexpr = 0.5): ...")
    assert triton_source.parse(path, "f", "").constexprs == {"A": 8}
    with pytest.raises(parser.SchemaError, match="must define the function `g`"):
        triton_source.parse(path, "g", "")
    path.write_text("\ndef f(:")
    with pytest.raises(parser.SchemaError, match=r"triton_kernel\.py:2: "):
        triton_source.parse(path, "f", "")
