import pytest

from ogive.tables import ReadOptions, read_table, read_with_schema


@pytest.fixture
def saved(tmp_path):
    def save(content, name="data.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def read(saved):
    def read_content(content, columns=None, **options):
        return read_table(saved(content), columns, ReadOptions(**options))

    return read_content


@pytest.fixture
def column(read):
    """The column that these cells make, beside a column of row numbers."""

    def read_cells(cells, separator=",", **options):
        rows = [f'"{cell}"{separator}{number}\n' for number, cell in enumerate(cells)]
        return read(f"x{separator}n\n" + "".join(rows), **options).frame["x"]

    return read_cells


@pytest.fixture
def score(saved):
    def read_content(content, schema, keep=(), levels=None, **options):
        return read_with_schema(saved(content), schema, ReadOptions(**options), keep=keep, levels=levels)

    return read_content
