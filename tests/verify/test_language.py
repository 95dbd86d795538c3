import random
import re
from pathlib import Path
from pydoc_data.topics import topics

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import junk
from tests.support.samples import paper_text
from tests.support.spoiling import flags, review
from verify.paper.markdown.document import read, words_of

SOUND = Path(__file__).with_name("sound_paper.md").read_text()
# Python's reference manual is long, sound prose that every machine has.
PAGES = {
    name: [one.text for one in read(text).paragraphs]
    for name, text in sorted(topics.items())
    if 6000 < len(text) < 30_000
}
MANUAL = [text for page in PAGES.values() for text in page]
SPANISH = """Medimos el caudal del río en tres puntos de la cuenca durante un año, y comparamos los valores
con los de una estación que se instaló en la misma zona por encargo del municipio. La diferencia es pequeña
en los meses de invierno, pero crece con el calor del verano, cuando una parte del agua se desvía para el
riego de las huertas. No encontramos un efecto de la lluvia en su temperatura, como se esperaba al inicio."""


@pytest.mark.parametrize("page", PAGES)
def test_sound_prose_is_language(page):
    assert "not-language" not in flags(review(junk.as_paper(PAGES[page])))


@pytest.mark.parametrize(
    "kind", [one for one in junk.JUNK if not re.search("chain_2|bare|800", one.__name__)]
)
def test_junk_is_rejected_with_what_to_mend(kind):
    judgement = review(junk.as_paper(kind(random.Random(0), MANUAL[:150], MANUAL)))
    assert (judgement.verdict, judgement.score) == ("reject", 200)
    assert any(re.match("not-language: .*Write it in sentences", one) for one in judgement.reasons)


def test_word_order_is_known_in_another_language():
    shuffled = junk.shuffled_whole(random.Random(0), [SPANISH] * 8, [])
    found = ["not-language" in flags(review(junk.as_paper(one))) for one in ([SPANISH] * 8, shuffled)]
    assert found == [False, True]


def test_nothing_is_said_of_an_unknown_language():
    assert review(paper_text(1, 5000)).verdict == "accept"


RNG = random.Random(0)
WORDS = sorted(set(re.findall(r"[a-z]{4,}", " ".join(MANUAL))))
SHUFFLED = " ".join(junk.shuffled_whole(RNG, MANUAL[:60], []))
ASIDES = {
    "code": f"```\n{SHUFFLED}\n```",
    "a table": "| A |\n|---|\n" + "".join(f"| {word} |\n" for word in WORDS),
    "names": ", ".join(f"A. {word.title()}" for word in WORDS),
    "formulas": "".join(f"The $x_{{{word}}}$ of the ${word}$ is small. " for word in WORDS[:20]),
    "recipes": "\n\n".join(
        f"The ester ({n} mg, 0.{n} mmol) was stirred in THF (5 mL) for {n} h at 20 °C to give 3-{word}ol."
        for n, word in enumerate(WORDS[:300])
    ),
    "a quotation": f"> {SPANISH}\n\n" * 10,
    "Latin phrases": "The in vitro assay agrees with the in vivo one. " * 20,
}


@pytest.mark.parametrize("aside", ASIDES)
def test_what_a_sound_paper_holds_besides_prose_is_no_junk(aside):
    assert review(SOUND.replace("## Discussion", f"{ASIDES[aside]}\n\n## Discussion")).verdict == "accept"


@given(st.text("aZ1_ .-\n\x1c\xa0éß²—“Ω"))
def test_a_word_is_a_run_of_letters_and_digits(text):
    assert words_of(text) == re.findall(r"[^\W_]+", text.casefold())
