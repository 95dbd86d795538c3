"""What the benchmarks share: their papers, and how a figure is shown."""

import itertools
import json
import random
import re
import statistics

from tests.support.programs import real_papers
from tests.support.samples import paper_text

PAPER_BYTES = 30_000
SEEDS = itertools.count()


def papers(count, corpus):
    """Distinct papers of 30 KB, as request bodies: lines of real ones in a new order, if there are any."""
    for seed in itertools.islice(SEEDS, count):
        lines = random.Random(seed).sample(corpus, 400) if corpus else [paper_text(seed, 4500)]
        text = (f"# Paper {seed}\n\n" + "\n\n".join(lines)).encode()[:PAPER_BYTES].decode(errors="ignore")
        yield json.dumps({"title": f"Paper {seed}", "content": text}).encode()


def whole_papers(count):
    """The real papers nearest to the size that have no code to run, if there are any."""
    real = (file.read_text(encoding="utf-8") for file in real_papers())
    plain = [text for text in real if not re.search("``` *(py|lean)", text, re.IGNORECASE)]
    plain.sort(key=lambda text: abs(len(text) - PAPER_BYTES))
    return plain[:count] or [paper_text(seed, 3500) for seed in range(count)]


def spread(values):
    def shown(value):
        return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"

    return f"median {shown(statistics.median(values))} ({shown(min(values))} to {shown(max(values))})"


def real_lines():
    texts = (file.read_text(encoding="utf-8") for file in real_papers())
    return sorted(
        {line for text in texts for line in text.splitlines() if len(line) > 100 and "```" not in line}
    )
