"""Finds p-values that do not follow from their statistics, and values that cannot be."""

import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal

from verify.paper import tail_areas
from verify.paper.markdown.document import Paragraph
from verify.paper.paper_text import PaperText
from verify.paper.rule_hits import RuleHit

MAX_TESTS = 1000

# From Markdown, HTML and LaTeX to one plain spelling. None of these adds or removes a line.
# Each begins with its cues: a text without any of them has no match, and need not be searched.
_SPELLINGS = [
    (cues.split(), re.compile(pattern), plain)
    for cues, pattern, plain in (
        ("](", r"\[([^\[\]\n]{1,60})\]\([^()\s]{0,300}\)", r"\1"),
        (r"\le ⩽ <=", r"\\(?:leq?|leqslant)\b|⩽|<=", "≤"),
        (r"\ge ⩾ >=", r"\\(?:geq?|geqslant)\b|⩾|>=", "≥"),
        ("\\ &", r"\\lt\b|\\<|&lt;|\\textless\b", "<"),
        ("\\ &", r"\\gt\b|\\>|&gt;|\\textgreater\b", ">"),
        ("\\ ·", r"\\(?:times|cdot)(?![a-z])|·(?=\s?10)", "×"),
        ("<sub> ~ _", r"(?<=[tF])\*?(?:<sub>|~|_\{?)\(?(\d[\d., ]{0,20})(?<=\d)\)?(?:</sub>|~|\})?", r"(\1)"),
        ("<sup>", r"<sup>", "^"),
        (
            "\\ < $ * { }",
            r"\\(?:math|text)(?:rm|it|bf)?\b|\\left|\\right|</?(?:su[bp]|i|em|b)>|\$|\*|\{|\}|\\(?=%)",
            "",
        ),
        ("_", r"_(?:(?<![^\W_]_)|(?![^\W_]))", ""),
        ("\\ ~", r"\\[,;:! ]|~", " "),
        ("", r"[^\S\n ]", " "),
        ("χ hi X", r"(?:\\chi|χ|C(?<!\wC)hi|c(?<!\wc)hi|X(?<!\wX))(?: ?\^ ?2\^?|²|2|[- ][Ss]quared?)", "χ"),
        ("− –", r"[−–]", "-"),
    )
]
_RAISED = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "0123456789-")
_GAP = r"\s{0,4}"
_DECIMAL = r"(?:\d{1,9}(?:\.\d{1,12})?|\.\d{1,12})"
_POWER = rf"(?:[eE]|{_GAP}[×x]{_GAP}10{_GAP}\^?)\(?([-+⁻]{_GAP}[\d⁰¹²³⁴-⁹]{{1,3}})"
_NUMBER = rf"-?{_DECIMAL}(?:{_POWER})?"
_DEGREES = r"\d{1,7}(?:\.\d{1,4})?"
# A number that goes on, as in `1,024`, `0,05`, `10^-3` or `1/2`, is not read at all.
_ENDS = rf"(?![\w⁻]|[.,]\d|{_GAP}[\^/×%]|-\d)"
_P = rf"(?<![\w\\^-])[pP](?:[- ]values?)?{_GAP}(?P<relation>[=<>≤≥]){_GAP}(?P<p>{_NUMBER}){_ENDS}"
# A part of every test, which is far quicker to look for.
_RELATED_P = re.compile(rf"[pP](?:[- ]values?)?{_GAP}[=<>≤≥]")
_TEST = re.compile(
    rf"(?<![\w\\])(?P<kind>[tFχrzZ]){_GAP}(?:[(\[]{_GAP}(?:df{_GAP}={_GAP})?(?P<first>{_DEGREES})"
    rf"(?:,{_GAP}(?:(?P<second>{_DEGREES})|[nN]{_GAP}={_GAP}[\d,]{{1,12}}))?{_GAP}[)\]])?"
    rf"{_GAP}={_GAP}(?P<value>-?{_DECIMAL}){_ENDS}"
    rf"(?:[,;]{_GAP}d\.?f\.?{_GAP}={_GAP}(?P<later>{_DEGREES})(?:,{_GAP}(?P<last>{_DEGREES}))?)?"
    # An effect size may stand between them.
    rf"(?:[,;]{_GAP}(?:(?:Cohen's )?d|g|MSE|[nN]){_GAP}={_GAP}-?{_DECIMAL})?[,;]?{_GAP}\(?{_P}"
)
_ONE_SIDED = re.compile(
    r"\b(?:one|1|single)[- ](?:sided|tailed|tail)\b|\bdirectional (?:test|hypothes)", re.I
)
_CORRECTED = re.compile(
    r"bonferroni|\bholm\b|tukey|[sš]id[aá]k|scheff[eé]|dunnett|greenhouse|huynh|benjamini|\bfdr\b|"
    r"false discovery|multiple (?:comparison|test)|(?:corrected|adjusted) p\b",
    re.I,
)
_BY_OTHER_MEANS = re.compile(r"corrected|adjusted|permutation|bootstrap|\bexact\b|monte carlo", re.I)

_IS = rf"(?:{_GAP}={_GAP}| (?:of|is|was) )"
_P_VALUE = re.compile(rf"(?<![\w-])[pP][- ]value{_IS}(?P<p>{_NUMBER}){_ENDS}")
# A bare `p` or `r` may be anything, so it counts only just after a test or its name.
_P_OF_A_TEST = re.compile(rf"(?:\bsignificant(?:ly)?|\b[tT]-test|\bANOVA)[^.=()\n]{{0,40}}[(,]{_GAP}{_P}")
_CORRELATION_NAMES = ("Pearson", "Spearman", "Kendall")
_CORRELATION = re.compile(
    rf"(?:\b(?:(?<!cross-)(?<!cross )[cC]orrelation(?: coefficient)?|(?:Pearson|Spearman|Kendall)(?:['’]s)? "
    rf"(?:r|\u03c1|rho|τ|tau)){_IS}|"
    rf"\b[cC]orrelat\w{{1,4}}[^.=()\n]{{0,60}}[(,]{_GAP}[r\u03c1]{_GAP}={_GAP}|"
    rf"(?<![\w\\])r{_GAP}={_GAP}(?=-?{_DECIMAL},{_GAP}[pP]{_GAP}[<=]{_GAP}0?\.))(?P<r>-?\d{{1,3}}\.\d{{1,6}}){_ENDS}"
)
_SHARE = re.compile(
    rf"\b(?:accuracy|precision|recall|probability|specificity|prevalence){_IS}(?P<share>-?{_DECIMAL}) ?%|"
    rf"(?<![\w.,-])(?P<part>{_DECIMAL}) ?% of (?:the |all |our )?"
    r"(?:participants|patients|respondents|subjects|students|samples|cases|trials)\b(?!['’])",
    re.I,
)
# A change may exceed 100%, and so may an assay's accuracy, which is how much of a known amount it finds.
_NOT_A_SHARE = re.compile(
    r"relative|increas|decreas|improv|\bgain|\brise|\brose|\bchange|\bdrop|\bloss|\bgrow|differen|"
    r"\bassay|recover|nominal|spiked|\bratio\b|compared",
    re.I,
)


@dataclass(frozen=True)
class _Passage:
    line: int
    text: str

    def hit(self, found: re.Match[str], detail: str) -> RuleHit:
        quoted = " ".join(found[0].split())
        return RuleHit(f"“{quoted}” {detail}", self.line + self.text.count("\n", 0, found.start()))

    def around(self, found: re.Match[str]) -> str:
        """The sentence that it is in, as far as it is near."""
        before, after = (
            self.text[max(0, found.start() - 150) : found.start()],
            self.text[found.end() : found.end() + 60],
        )
        return f"{re.split(r'[.] ', before)[-1]} {re.split(r'[.] ', after)[0]}"

    def matches(self, pattern: re.Pattern[str], *cues: str) -> Iterator[re.Match[str]]:
        """Every match of the pattern must contain one of the cues."""
        return pattern.finditer(self.text) if _has_any(self.text, cues) else iter(())

    @property
    def tests(self) -> Iterator[re.Match[str]]:
        return self.matches(_TEST, "=") if _RELATED_P.search(self.text) else iter(())


def _has_any(text: str, cues: Iterable[str]) -> bool:
    return any(map(text.__contains__, cues))


def _passages(paragraphs: list[Paragraph], *needed: str) -> Iterator[_Passage]:
    """Those that have any of these texts."""
    for paragraph in paragraphs:
        if _has_any(text := paragraph.text, needed):
            for cues, pattern, plain in _SPELLINGS:
                if not cues or _has_any(text, cues):
                    text = pattern.sub(plain, text)
            yield _Passage(paragraph.line, text)


def _number(text: str) -> Decimal:
    digits, *power = re.split(_POWER, text)
    return Decimal(digits).scaleb(int("".join(power[0].translate(_RAISED).split())) if power else 0)


def _is_outside(text: str, least: int, most: int) -> bool:
    return not least <= _number(text) <= most


def _rounded_from(text: str) -> tuple[float, float]:
    """The least and the greatest magnitude that rounds, or is cut short, to this."""
    number = abs(_number(text))
    step = Decimal(1).scaleb(int(number.as_tuple().exponent))
    return float(number - step / 2), float(number + step)


def _p_of(found: re.Match[str], value: float) -> float | None:
    """None if the degrees of freedom do not fit the kind of test."""
    degrees = [float(one) for one in found.group("first", "second", "later", "last") if one]
    if not all(0 < one <= tail_areas.MAX_DEGREES for one in degrees):
        return None
    match found["kind"], degrees:
        case "z" | "Z", []:
            return tail_areas.z_test(value)
        case "t", [only]:
            return tail_areas.t_test(value, only)
        case "r", [only]:
            return tail_areas.r_test(min(1, value), only)
        case "χ", [only]:
            return tail_areas.chi_square_test(value, only)
        case "F", [between, within]:
            return tail_areas.f_test(value, between, within)
    return None


def inconsistent_p_value(paper: PaperText) -> RuleHit | None:
    passages = _passages(paper.paragraphs, "=")
    tests = list(itertools.islice(((one, found) for one in passages for found in one.tests), MAX_TESTS))
    if not tests:
        return None
    is_one_sided, is_corrected = _ONE_SIDED.search(paper.prose), _CORRECTED.search(paper.prose)
    wrong = []
    for passage, found in tests:
        least, most = _rounded_from(found["value"])
        lowest, highest = _p_of(found, most), _p_of(found, max(0, least))
        if lowest is None or highest is None or _BY_OTHER_MEANS.search(passage.around(found)):
            continue
        # A correction for many tests only raises a p-value.
        possible = [(lowest, 1 if is_corrected else highest)]
        if is_one_sided and found["kind"] in "trzZ":
            possible += [(lowest / 2, 1 if is_corrected else highest / 2), (1 - highest / 2, 1 - lowest / 2)]
        if not any(_fits(found, *one) for one in possible):
            wrong.append((passage, found))
    if not wrong:
        return None
    passage, found = wrong[0]
    more = f", and {len(wrong) - 1} more do not either" if wrong[1:] else ""
    computed = _p_of(found, abs(float(found["value"])))
    return passage.hit(found, f"does not fit: that statistic gives p = {computed:.2g}{more}")


def _fits(found: re.Match[str], lowest: float, highest: float) -> bool:
    least, most = _rounded_from(found["p"])
    stated = float(_number(found["p"]))
    if found["relation"] == "=":
        return lowest <= most and highest >= least
    return lowest <= stated if found["relation"] in "<≤" else highest >= stated


def impossible_value(paper: PaperText) -> RuleHit | None:
    passages = _passages(paper.paragraphs, *"=%<", "value", "orrelation", *_CORRELATION_NAMES)
    return next((hit for passage in passages for hit in _impossible(passage)), None)


def _impossible(passage: _Passage) -> Iterator[RuleHit]:
    of_tests = passage.matches(_P_OF_A_TEST, "significant", "-test", "ANOVA")
    for found in itertools.chain(passage.matches(_P_VALUE, "value"), of_tests, passage.tests):
        if _is_outside(found["p"], 0, 1) and "log" not in passage.around(found):
            yield passage.hit(found, "cannot be, as a p-value is from 0 to 1")
        if found.groupdict().get("kind") == "r" and found["first"] and _is_outside(found["value"], -1, 1):
            yield passage.hit(found, "cannot be, as a correlation is from -1 to 1")
    for found in passage.matches(_CORRELATION, "orrelat", *_CORRELATION_NAMES, "="):
        if _is_outside(found["r"], -1, 1):
            yield passage.hit(found, "cannot be, as a correlation is from -1 to 1")
    for found in passage.matches(_SHARE, "%"):
        if _is_outside(found["share"] or found["part"], 0, 100) and not _NOT_A_SHARE.search(
            passage.around(found)
        ):
            yield passage.hit(found, "cannot be, as a share is from 0 to 100%")
