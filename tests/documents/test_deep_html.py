def test_html_that_would_take_quadratic_time_is_one_quick_dead_letter(p):
    pages = [{"_raw_content_": b"<html><body>" + b"<div>" * depth + b"hi"} for depth in (20_000, 3)]
    (record,), (error,) = p.process([{"type": "parse_document"}], pages)
    assert record["body"] == "hi" and "nests" in error.message
