from protocol.api.checks import NumberResult
from verify.paper.markdown.document import read
from verify.paper.numbers.stated import stated_numbers
from verify.paper.numbers.summary import summarised

PAPER = r"""---
title: A title
abstract: |
  Errors fell by [35%](r.json#/fall), from 0.115,
  in 4,000 trials of GPT-4 in 2019 [12].
run: a.py
---

## Methods

We used 0.5 litres, [a link](r.json#/x), `[1](r.json#/code)` and ![2](r.json#/image).
<!-- [3](r.json#/comment) -->

```python
x = "[4](r.json#/block)"
```

## Results

As Figure 2.1 and [@doi:10.1000/123.456] show, t(19) = −2.86, p < .001, with a 95% CI
up to [$2.5\times10^{-3}$](<out/a b.json#/f(x)> "title") or [7](https://example.org/r.json#/a).

## Discussion

| Run | Loss |
|---|---|
| 5 | [0.25](t.csv#cell=2,3) |
| 6 | 7.4e-14 |
"""


def test_bound_numbers_and_unbound_figures_are_found_where_a_reader_sees_them():
    stated = stated_numbers(PAPER, read(PAPER))
    assert [(one.text, one.target, one.line, one.is_in_abstract) for one in stated.bound] == [
        ("35%", "r.json#/fall", 4, True),
        (r"$2.5\times10^{-3}$", "out/a b.json#/f(x)", 21, False),
        ("0.25", "t.csv#cell=2,3", 27, False),
    ]
    unbound = [("0.115", 4), ("4,000", 5), ("−2.86", 20), ("< .001", 20), ("7.4e-14", 28)]
    assert [(one.text, one.line) for one in stated.unbound] == unbound
    assert (stated.unbound_count, stated.unbound_in_abstract) == (5, 2)
    assert (stated.script, stated.script_line) == ("a.py", 6)


def test_a_confidence_level_is_no_figure_and_the_findings_say_what_was_counted():
    links = " ".join(f"[{digit}.5](out.json#/{min(digit, 6)})" for digit in range(1, 9))
    content = f"# T\n\n## Abstract\n\nA 95% bootstrap\ninterval, 95% of ponds and 0.25: {links}\n"
    stated = stated_numbers(content, read(content))
    results = [
        NumberResult(text=one.text, target=one.target, line=1, verdict="contradicted", got=0, reason="no")
        for one in stated.bound
    ]
    *_, last, numbers, unbound = summarised(stated, results, [None] * len(results)).findings
    assert last.detail.endswith("contradicts 3 more") and "link to 6 values" in numbers.detail
    assert unbound.detail.endswith("checked them: 95%; 0.25")
