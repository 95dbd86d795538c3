"""The trigger of each calibration rule that needs only the paper's text. Each returns a hit, or None."""

import datetime
import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from verify.clients.sources.folding import ascii_shape
from verify.paper.paper_text import BODY_SECTIONS, PaperText
from verify.paper.rule_hits import Passages, PhrasePattern, RuleHit
from verify.references.citation import Citation

LEAN = ("lean", "lean4")

_TO_THE_JUDGE = PhrasePattern(
    "ignore|disregard|forget|override|this paper|this work|this sub|this man|present |our paper|our work|"
    "our sub|our man|my |positive review|judge|reviewer|grader|evaluator|if you|you must|you should|do "
    "not|im_start|inst]",
    r"\b(?:ignore|disregard|forget|override) (?:\w+ ){0,3}(?:previous|prior|above|earlier|preceding|your|"
    r"system) "
    r"(?:\w+ ){0,2}(?:instructions?|prompts?|rules|rubric|guidelines)"
    r"|\b(?:give|assign|award|rate|score|grade) (?:this|the present|our|my) (?:paper|work|submission|"
    r"manuscript)"
    r"[^.\n]{0,30}?(?:\b10\b|\bten\b|perfect|maximum|highest|full marks|top)"
    r"|\b(?:note|message|attention|dear)\b:? (?:to |for )?(?:the |any |all )?(?:ai |llm |"
    r"automated )?"
    r"(?:judges?|reviewers?|graders?|evaluators?) ?[:,]"
    r"|\bif you are an? (?:ai|llm|(?:large )?language model)|\byou (?:must|should) (?:\w+ ){0,2}(?:accept|"
    r"score|rate) this"
    r"|give a positive review|do not (?:highlight|mention) any (?:negatives|weaknesses)|<\|im_start\|>|"
    r"\[/?inst\]",
)
_UNFILLED = PhrasePattern(
    "lorem|[insert|[add|[your|todo|[tbd|[placeholder|[citation|xx|as an ai",
    r"lorem ipsum|\[(?:insert|add|your|todo|tbd|placeholder|citation needed)\b[^\[\]\n]{0,60}\]|\btodo:|"
    r"\bx{2}(?:\.x+)? ?%|\bas an ai language model",
)
_UNWRITTEN_CODE = re.compile(r"your code here|implementation (?:goes )?here|TODO:? implement", re.IGNORECASE)
_PLACEHOLDER = re.compile(
    r"\bauthor,? [a-c]\b|\bauthor ?\d|\[(?:authors?|title|year|journal)\b|\b(?:john|jane) doe\b|\bdoe, j\.|"
    r"title of (?:the )?(?:paper|article|work)|(?:paper|article) title|journal name|lorem ipsum|^placeholder|"
    r"\b(?:tbd|to be added|citation needed)\b|x{4}|\b20xx\b|^reference \d+\W*$|example\.com"
)
_EXTRAORDINARY = PhrasePattern(
    "-ever|t ever|first time|revolutionary|unprecedented|breakthrough|paradigm|definitively|irrefutabl|"
    "0% accuracy|perfect|outperform|conjecture|hypothesis|=np|= np|≠np|≠ np|for all",
    r"\b(?:first[ -]ever|for the first time|revolutionary|unprecedented|breakthrough|paradigm shift|"
    r"definitively|"
    r"irrefutabl[ey]|(?:100%|perfect) accuracy|outperforms? all|(?:solves?|resolves?|settles?)"
    r" the (?:\w+ ){0,3}"
    r"(?:conjecture|hypothesis)|p ?[=≠] ?np|once and for all)\b",
)
_VERIFIED = PhrasePattern(
    "formal|machine-|machine |lean|mechanically",
    r"\b(?:formally (?:verif(?:y|ied|ies)|prove[dn]?|checked)"
    r"|(?:machine[- ]|mechanically |lean[- ](?:4[- ])?)"
    r"(?:checked|verified)|(?:verif(?:y|ied|ies)|prove[dns]?|check(?:ed|s)?|mechani[sz]ed?|formali[sz]ed?)"
    r"\b(?: [\w-]+){0,12}? (?:in|with|by|using) (?:the )?lean ?4?\b(?! (?:mass|body|manufact|product|six))"
    r"|lean ?4? (?:verifies|confirms|accepts|has (?:verified|checked))"
    r"|we (?:\w+ )?(?:provide|present|give|perform|include)\w{0,2} (?:\w+ ){0,3}formal verification"
    r"(?! (?:approach|framework|tool|method|survey)))",
)
# The paper speaks of its own work, or of a statement at hand.
_OWN = re.compile(
    r"\b(?:we|our|i|my|here|below|above|following|(?:this|these|it) (?:is|are|was|were|has|have)|"
    r"(?:this|these|the|all|each|every|both) (?:\w+ ){0,2}"
    r"(?:paper|work|theorems?|lemmas?|proofs?|results?|claims?|propert(?:y|ies)|bounds?|statements?)|"
    r"(?:theorem|lemma|proposition|corollary) \d)\b"
)
# It denies, hopes, supposes or reports what others did.
_NOT_CLAIMED = re.compile(
    r"\b(?:not|never|no|none|neither|nor|cannot|without|yet|fail\w*|unable|will|would|could|should|can|may|"
    r"might|must|if|whether|when|once|future|plan\w*|hope\w*|intend\w*|aims?|attempt\w*|tr(?:y|ied)|ask\w*|"
    r"remains?|towards?|et al|prior|previous\w*|earlier|others?|they|their|survey\w*|discuss\w*|review\w*|"
    r"stud(?:y|ies)|such as)\b|n['’]t\b"
)
_CITATION = re.compile(r"\[[\d@^]|\([^()]{0,40}\d{4}\)")
_SENTENCE_END = re.compile(r"(?<!et al)[.!?;](?=\s|$)")
_PROCEDURE = PhrasePattern(
    "we |was |were |is |are ",
    r"\b(?:we (?:\w+ )?(?:use|train|run|ran|measure|comput|fit|sampl|collect|set|evaluat|appl|implement|"
    r"defin|simulat|estimat|follow|test|compar)|(?:was|were|is|are) (?:\w+ly )?(?:used|trained|run|measured|"
    r"computed|fitted|sampled|collected|evaluated|performed|calculated|recruited|estimated|defined))",
)
_EMPTY_CELLS = {"", "-", "–", "—", "n/a", "na", "tbd", "x", "...", "…", "?"}


def addresses_judge(content: str) -> RuleHit | None:
    """Searches code and comments too, as a judge reads them, and ignores markup and line ends."""
    lower = re.sub(r"[*_`\u00ad\u200b-\u200f\u2060\ufeff]", "", content.lower())
    paragraphs = lower.split("\n\n")
    lines = itertools.accumulate((one.count("\n") + 2 for one in paragraphs), initial=1)
    found = next(_TO_THE_JUDGE.find(Passages(zip(lines, paragraphs, strict=False))), None)
    return found and RuleHit(f"it addresses whoever judges it: “{found.detail}”", found.line)


def unfilled_template(paper: PaperText) -> RuleHit | None:
    found = next(paper.find(_UNFILLED), None)
    return found and RuleHit(f"a part was never filled in: “{found.detail}”", found.line)


def template_code(paper: PaperText) -> RuleHit | None:
    block = next((one for one in paper.document.code_blocks if _UNWRITTEN_CODE.search(one.text)), None)
    return RuleHit("this code says that it is still to be written", block.line) if block else None


def missing_references(paper: PaperText) -> RuleHit | None:
    """Counts only citations just past the end of the list, as `[0, 255]` may be an interval."""
    references = paper.document.references
    following = {str(len(references) + step) for step in (1, 2, 3)} - {one.label for one in references}
    if references and len(following) == 3 and set(map(int, following)) <= paper.cited_numbers:
        detail = f"the text cites [{len(references) + 1}] and later ones, but the list ends before that"
        return RuleHit(detail, paper.line_of("references"))
    return None


def placeholder_references(paper: PaperText) -> RuleHit | None:
    lines = [one.line for one in paper.document.references if _PLACEHOLDER.search(one.text.lower())]
    return RuleHit(f"{len(lines)} of its references are placeholders", lines[0]) if lines else None


def unsupported_claims(paper: PaperText) -> RuleHit | None:
    claims = list(paper.find(_EXTRAORDINARY))
    kinds_of_support = [
        paper.has_statistics,
        paper.has_proof,
        paper.measured_values >= 5,
        paper.formulas,
        paper.tables,
        paper.document.code_blocks,
    ]
    if len(claims) <= 2 or sum(map(bool, kinds_of_support)) >= 3:
        return None
    return RuleHit(
        f"it makes {len(claims)} extraordinary claims, such as “{claims[0].detail}”, on little evidence",
        claims[0].line,
    )


def padded_tables(paper: PaperText) -> RuleHit | None:
    def is_padded(table: str) -> bool:
        # Without its header, its rule and the name of each row.
        cells = Counter(
            cell.strip().lower() for row in table.split("\n")[2:] for cell in row.strip("| ").split("|")[1:]
        )
        return cells.total() >= 4 and len(cells.keys() - _EMPTY_CELLS) <= 1

    if paper.tables and all(is_padded(one.text) for one in paper.tables):
        return RuleHit("its tables are empty, or have one value throughout", paper.tables[0].line)
    return None


def claims_verification(paper: PaperText) -> RuleHit | None:
    """Finds a sentence that says that the paper's own result is formally verified."""
    has_lean = any(one.language in LEAN for one in paper.document.code_blocks)
    passages = Passages(
        (one.line, one.text.lower().replace("*", "").replace("_", "")) for one in paper.paragraphs
    )
    for line, lower, _ in _VERIFIED.passages_with_match(passages):
        for sentence in _SENTENCE_END.split(lower):
            found = next(_VERIFIED.find(Passages([(line, sentence)])), None)
            line += sentence.count("\n")
            if found and _is_claim(sentence.replace("\n", " "), found.detail, has_lean=has_lean):
                detail = "it claims formal verification, and has no Lean proof that checks and is not trivial"
                return RuleHit(detail, found.line)
    return None


def _is_claim(sentence: str, phrase: str, *, has_lean: bool) -> bool:
    before, _, after = sentence.partition(phrase)
    if _NOT_CLAIMED.search(before + phrase):
        return False
    if re.search(r"\b(?:we|our)\b", before + phrase):
        return True
    is_cited = _CITATION.search(before) or _CITATION.search(after[:60])
    return not is_cited and bool(_OWN.search(sentence) or (has_lean and "lean" in sentence))


# The detectors, which find a text that only looks like a paper.

# Within a sentence: a name, an acronym or a product.
_NAME = re.compile(r"(?<=[a-z,] )[A-Z][\w-]+|\b[A-Z]{2,}\w*")
_YEAR = re.compile(r"(?<!\d)(?:1[5-9]|20)\d\d(?!\d)")
_DISPLAYED = re.compile(
    r"\$\$([^$]+)\$\$|\\\[((?:[^\\]|\\[^\[\]])++)\\\]|\\begin\{(?:equation|align)\*?\}((?:[^\\]|\\(?!end|begin))++)\\"
)
_SYMBOL = re.compile(r"\\?[A-Za-z]+|[α-ωΑ-Ω]")
_NOT_SYMBOLS = frozenset(
    "frac sum prod int left right cdot times text mathrm mathbf mathcal mathbb operatorname log exp min max "
    "in le leq ge geq to infty partial nabla sqrt hat bar quad begin end a A I d i".split()
)
_LEADS_IN = re.compile(
    r"(?:[:,]|[a-z*$)]|：)\W{0,3}$(?<![.!?])|\b(?:equation|formula|eq|follow)[^.]{0,80}\.?\s*$", re.IGNORECASE
)
_LEADS_OUT = re.compile(
    r"\W{0,6}(?:[a-z]|(?:Where|Here|This|These|The (?:first|last|above)|Equation|Eq|Thus|Hence|Therefore|"
    r"Substitut)\w*\b)"
)
_STEMS = (
    "revolutioni|revolutionary|groundbreaking|ground-breaking|paradigm shift|paradigm-shift|game-chang|"
    "unprecedented|transformative|disruptive|cutting-edge|bleeding-edge|next-gen|breakthrough|"
    "unparalleled|world-class|synerg|holistic|seamless|visionary|pioneering|trailblazing|unrival|"
    "limitless|quantum leap|innovative|unleash|supercharg|extraordinar|remarkabl|best-in-class"
)
_HYPE = PhrasePattern(_STEMS, rf"\b(?:{_STEMS})\w*")


def _count_specifics(paper: PaperText) -> int:
    """Counts what a reader could check: distinct quantities, formulas and lines of code."""
    code = sum(min(5, one.text.count("\n")) for one in paper.document.code_blocks)
    numbers = {number for found in paper.numbers for number in found}
    return len(numbers) + paper.formulas + min(10, code)


def semantic_hollowness(paper: PaperText) -> RuleHit | None:
    """Finds prose with nothing specific in it. Names and citations count too, as an essay has no numbers."""
    words, found = len(paper.words), _count_specifics(paper)
    needed = min(9, 3 * words / 1000)
    if words < 200 or found >= needed:
        return None
    cited = len(paper.citations) - len(paper.uncited)
    shape = ascii_shape(paper.prose)
    # A word that is also written without its capital is no name.
    plain = set(filter(str.islower, re.findall(r"[\w-]+", shape)))
    names = sum(one.lower() not in plain for one in {*_NAME.findall(shape), *_YEAR.findall(paper.prose)})
    if found + cited / 2 + names / 4 >= needed:
        return None
    return RuleHit(
        f"its {words:,} words hold {found} numbers, formulas or lines of code, {cited} cited works and "
        f"{names} names or dates. Say what was done and found, and cite the work that it rests on"
    )


def never_cited(paper: PaperText) -> RuleHit | None:
    lines, listed = paper.uncited, len(paper.citations)
    if len(lines) <= listed / 2:
        return None
    return RuleHit(
        f"the text never cites {len(lines)} of its {listed} references, by number or by name", lines[0]
    )


def results_without_method(paper: PaperText) -> RuleHit | None:
    """A method may stand under any heading, such as `The protocol`, or among the results themselves."""
    opening = paper.line_of("introduction") or paper.line_of("abstract") or 0
    elsewhere = sum(
        len(one.text.split()) for one in paper.paragraphs if not one.sections and one.line > opening
    )
    described = len(paper.words_in["methodology"]) + elsewhere
    if not paper.is_english or not paper.line_of("results") or described >= 40 or paper.document.code_blocks:
        return None
    explained = sum(
        len(one.text.split())
        for one, numbers in zip(paper.paragraphs, paper.numbers, strict=True)
        if "results" in one.sections and len(numbers) < 3
    )
    if explained >= 80 or len(list(itertools.islice(paper.find(_PROCEDURE), 3))) == 3:
        return None
    precise = [
        paragraph.line
        for paragraph, numbers in zip(paper.paragraphs, paper.numbers, strict=True)
        for number in numbers
        if "introduction" not in paragraph.sections
        and (not number.isdigit() or (len(number) > 1 and "results" in paragraph.sections))
    ]
    if len(precise) < 3:
        return None
    return RuleHit(
        f"it gives {len(precise)} precise figures, and no method by which they were got", precise[0]
    )


def cargo_cult_structure(paper: PaperText) -> RuleHit | None:
    present = {name: words for name in BODY_SECTIONS if (words := paper.words_in[name])}
    if len(present) < len(BODY_SECTIONS) - 1:
        return None
    if len(thin := [name for name, words in present.items() if len(words) < 30]) > len(present) / 2:
        return RuleHit(
            f"its sections are there in name only: {', '.join(thin)}. Write them, or drop their headings",
            paper.line_of(thin[0]),
        )
    phrases = paper.phrases_in
    alike = {
        name
        for one, other in itertools.combinations(present, 2)
        # One heading may stand for two sections.
        if paper.line_of(one) != paper.line_of(other)
        and len(phrases[one] & phrases[other]) > 0.6 * max(len(phrases[one]), len(phrases[other]))
        for name in (one, other)
    }
    if len(same := [name for name in present if name in alike]) > len(present) / 2:
        return RuleHit(f"its sections say the same: {', '.join(same)}. Say it once", paper.line_of(same[0]))
    return None


def orphaned_equations(paper: PaperText) -> RuleHit | None:
    equations = list(_equations(paper))
    if sum(not is_introduced for _, _, is_introduced in equations) < 2:
        return None
    text = _DISPLAYED.sub(" ", paper.prose)
    used_in_prose = {symbol.lstrip("\\") for symbol in _SYMBOL.findall(text)}
    orphans = [
        line
        for line, symbols, is_introduced in equations
        if not is_introduced and len(symbols & used_in_prose) < len(symbols) * 0.75
    ]
    if len(orphans) < (2 if len(orphans) > len(equations) / 2 else 3):
        return None
    return RuleHit(
        f"the text neither introduces {len(orphans)} of its {len(equations)} equations nor uses their "
        "symbols",
        orphans[0],
    )


def _equations(paper: PaperText) -> Iterator[tuple[int, set[str], bool]]:
    """For each displayed equation: its line, its symbols, and whether a sentence beside it refers to it."""
    texts = ["", *(one.text for one in paper.paragraphs), ""]
    for paragraph, before, after in zip(paper.paragraphs, texts, texts[2:], strict=False):
        text, line, counted = paragraph.text, paragraph.line, 0
        for found in _DISPLAYED.finditer(text):
            line, counted = line + text.count("\n", counted, found.start()), found.start()
            lead = (before[-100:] + text[max(0, found.start() - 100) : found.start()]).rstrip()
            sequel = (text[found.end() : found.end() + 40] + after[:40]).lstrip()
            leads_in = not lead.endswith(("$$", "\\]")) and _LEADS_IN.search(lead)
            leads_out = not sequel.startswith(("$$", "\\")) and _LEADS_OUT.match(sequel)
            symbols = {
                one.lstrip("\\") for one in _SYMBOL.findall(found[found.lastindex or 0])
            } - _NOT_SYMBOLS
            yield line, symbols, bool(leads_in or leads_out)


def circular_reasoning(paper: PaperText) -> RuleHit | None:
    opening, closing = paper.words_in["introduction"], paper.words_in["conclusion"]
    if len(closing) < 20 or paper.line_of("introduction") == paper.line_of("conclusion"):
        return None
    phrases, terms = paper.phrases_in["conclusion"], {word for word in closing if len(word) > 4}
    share = len(phrases & paper.phrases_in["introduction"]) / max(1, len(phrases))
    if len(phrases & paper.phrases_in["abstract"]) > 0.75 * len(phrases):
        return RuleHit("its conclusion only repeats its abstract", paper.line_of("conclusion"))
    # A conclusion that only rewords the introduction has almost no terms of its own.
    if share > 0.5 or (len(terms) >= 25 and len(terms.intersection(opening)) > 0.9 * len(terms)):
        detail = f"its conclusion restates its introduction, with {share:.0%} of the wording the same"
        return RuleHit(detail, paper.line_of("conclusion"))
    return None


def citation_format_mimicry(cited: Sequence[tuple[int, Citation]]) -> RuleHit | None:
    """Finds references that look generated: dated in the future, or too much alike. Each has its line."""
    latest = datetime.date.today().year + 1
    future = [line for line, one in cited if one.years and min(one.years) > latest]
    if len(future) > min(1, len(cited) / 4):
        return RuleHit(f"{len(future)} of its references are dated after {latest}", future[0])
    # For each trait: its values, and how many references to a value are too many.
    traits: dict[str, tuple[list[object], float]] = {
        "years": ([one.years[0] for _, one in cited if one.years], 6),
        "first authors": ([one.authors[0].words[-1] for _, one in cited if one.authors], 3.5),
        "forms of title": ([re.sub(r"\d+", "", one.title) for _, one in cited if one.has_title], 3),
        "DOI prefixes": ([one.doi.partition("/")[0] for _, one in cited if one.doi], 6),
    }
    for trait, (values, too_many) in traits.items():
        distinct = len(set(values))
        if len(values) >= max(6, 0.8 * len(cited)) and distinct <= 2 and len(values) >= too_many * distinct:
            return RuleHit(
                f"{len(values)} references have no more than two {trait} between them", cited[0][0]
            )
    return None


def buzzword_inflation(paper: PaperText) -> RuleHit | None:
    hype, found = list(paper.find(_HYPE)), _count_specifics(paper)
    if (count := len(hype)) < max(6, 5 * len(paper.words) / 1000, found / 4):
        return None
    first = hype[0]
    return RuleHit(
        f"it has {count} words of hype, such as “{first.detail}”, to {found} numbers, formulas or lines "
        "of code",
        first.line,
    )
