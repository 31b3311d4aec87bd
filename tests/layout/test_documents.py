import pytest

from boxpaint import BoxpaintError
from boxpaint.documents import MAX_DOCUMENT_BYTES, MAX_NESTING, read_document

DOUBLING = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 60))


def read(folder, name, content):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_document(folder / name)


def test_yaml_scalars_mean_what_they_look_like(tmp_path):
    values = read(tmp_path, "a.yaml", "[1e-4, no, on, 010, 12:30, 2024-01-01, true, ~, -3, .5]")
    assert values == [1e-4, "no", "on", "010", "12:30", "2024-01-01", True, None, -3, 0.5]


def test_a_merge_may_override_a_key(tmp_path):
    content = read(tmp_path, "a.yaml", "a: &a {x: 1, y: 1}\nb: [&b {<<: *a, x: 2}]\nc: {<<: *b, y: 3}")
    assert (content["b"], content["c"]) == ([{"x": 2, "y": 1}], {"x": 2, "y": 3})


@pytest.mark.parametrize("name", ["a.json", "a.yaml"])
def test_nesting_is_limited(tmp_path, name):
    assert read(tmp_path, name, "[" * MAX_NESTING + "]" * MAX_NESTING)
    for depth in (MAX_NESTING + 1, 1_000_000):
        with pytest.raises(BoxpaintError, match=r"nested deeper|nesting depth"):
            read(tmp_path, name, "[" * depth + "]" * depth)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", '{\n"a": 1,\n}', r"a\.json, line [23], column \d+: .*trailing commas"),
        ("a.json", '{"a": 1, "a": 2}', "'a' is there twice"),
        ("a.json", b'{"a": "caf\xe9"}', "Save it as UTF-8"),
        ("a.yaml", "a: 1\na: 2", "line 2.*'a' is there twice"),
        ("a.yaml", "a:\n\tb: 1", "line 2"),
        ("a.yaml", b"a: caf\xe9", "UTF-8"),
        ("a.yaml", DOUBLING, "aliases repeat more"),
        ("a.yaml", "&a [*a]", "aliases repeat more"),
        ("a.yaml", "!!python/name:builtins.print", "could not determine a constructor"),
        ("a.yaml", "!!bool maybe", "plain YAML"),
    ],
    ids=range(10),
)
def test_errors(tmp_path, name, content, message):
    with pytest.raises(BoxpaintError, match=message):
        read(tmp_path, name, content)


def test_a_file_beyond_the_limit_is_not_read(tmp_path):
    with (tmp_path / "a.json").open("wb") as file:
        file.truncate(MAX_DOCUMENT_BYTES + 1)
    with pytest.raises(BoxpaintError, match="larger than the limit"):
        read_document(tmp_path / "a.json")
