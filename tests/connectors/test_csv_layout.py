import pytest


def read(p, content, **properties):
    p.pipeline(records=content, source={"path": "in.csv", **properties})
    return p.run().error or p.read()


def test_one_ragged_row_of_two_does_not_make_the_header_a_title(p):
    assert (read(p, "a,b\n1,2,3\n4,5\n"), len(p.letters())) == ([{"a": "4", "b": "5"}], 1)


def test_one_column_with_a_decimal_comma(p):
    assert read(p, "Amt\n1,5\n2,5\n", schema={"amt": "double"}) == []
    assert "`decimal`" in p.letters()[0]["message"]
    assert read(p, "Amt\n1,5\n2,5\n", schema={"amt": "double"}, decimal=",") == [{"amt": 1.5}, {"amt": 2.5}]


@pytest.mark.parametrize("rows", ["id;amt\n1;1,5\n2;2,5\n", "id;name;x\n1;a;b\n"])
def test_a_title_with_a_comma_over_a_semicolon_file(p, rows):
    assert "skip_rows: 1" in read(p, "Sales, March\n" + rows)
