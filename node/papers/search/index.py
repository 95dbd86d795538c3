"""The index on disk, which is tantivy's. It holds words and ids, and no paper's text."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path

import tantivy
from tantivy import FieldType, Filter, Occur, Query

from node.papers.plain_text import abstract_text, shown_body, without_markup
from node.papers.search.dates import time_range
from node.store.indexes.views import stated_names
from protocol.api.papers import PaperFilter
from protocol.markdown.metadata import read_metadata
from protocol.markdown.shown import shown_text
from protocol.markdown.title import with_lf
from protocol.paper import Paper
from protocol.record import Record

_WEIGHTS = {"title": 4.0, "about": 2.0, "content": 1.0}
_HEAP_BYTES = 32_000_000
_SNIPPET_CHARS = 240
_MAX_SNIPPED_CHARS = 100_000
# These scripts have no spaces, so each character is a word and a query's run of them a phrase.
_DENSE = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_WORD = rf"{_DENSE}|[[\p{{L}}\p{{N}}\p{{M}}]--{_DENSE}]+"
_TERM = re.compile(r'(-?)(?:["“„]([^"“”]*)["“”]?|(\S+))')
# Whole, or its start as pages and commands print it.
_KEY = re.compile(r"(?:did:key:)?(z6Mk[0-9a-z]{1,44})(?:…|\.\.\.)?", re.IGNORECASE | re.ASCII)
_BETWEEN_NAMES = re.compile(r"""[\s.,;'"_-]+""")

Marks = list[tuple[int, int]]


def _label(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


class Index:
    """Its methods block, and are called in threads."""

    def __init__(self, folder: Path) -> None:
        fields = tantivy.SchemaBuilder()
        for name in _WEIGHTS:
            fields.add_text_field(name, tokenizer_name="words")
        fields.add_text_field("name", tokenizer_name="letters")
        for name in ("id", "key", "tag", "category"):
            fields.add_text_field(name, stored=name == "id", tokenizer_name="raw", index_option="basic")
        for name in ("time", "position"):
            fields.add_integer_field(name, fast=True)
        self._schema = fields.build()
        words = tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.regex(_WORD))
        for step in (
            Filter.remove_long(80),
            Filter.lowercase(),
            Filter.ascii_fold(),
            Filter.stemmer("english"),
        ):
            words = words.filter(step)
        self._words = words.build()
        self._without_accents = (
            tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.raw()).filter(Filter.ascii_fold()).build()
        )
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._index = tantivy.Index(self._schema, str(folder))
        self._index.register_tokenizer("words", self._words)
        # Each letter of a name is a word, so that any part of the name is a phrase.
        self._index.register_tokenizer(
            "letters", tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.regex(".")).build()
        )
        # Otherwise a thread would look at the folder twice a second.
        self._index.config_reader("manual")

    def documents(self, papers: Iterable[tuple[int, int, Record]]) -> Iterator[tuple[str, tantivy.Document]]:
        """Takes each paper with its position and time, and gives its id and what is to be indexed."""
        return ((record.id, self._document(position, time, record)) for position, time, record in papers)

    def add(self, documents: Iterable[tuple[str, tantivy.Document]], *, replacing: bool) -> None:
        """Commits them. Unless `replacing`, none may be there already."""
        with self._index.writer(_HEAP_BYTES, 1) as writer:
            for paper, document in documents:
                if replacing:
                    writer.delete_documents_by_term("id", paper)
                writer.add_document(document)
        self._index.reload()

    def has(self, paper: str) -> bool:
        return self._index.searcher().doc_freq("id", paper) > 0

    def ranked(self, wanted: PaperFilter, offset: int, limit: int, last: int | None) -> list[str]:
        """Ids, of papers up to the position `last`."""
        searcher, (query, has_words) = self._index.searcher(), self._query(wanted, last)
        if offset >= searcher.num_docs:
            return []
        found = searcher.search(query, limit, False, None if has_words else "time", offset)
        return [str(searcher.doc(address).get_first("id")) for _, address in found.hits]

    def numbered(
        self, wanted: PaperFilter, offset: int, limit: int, without: list[str]
    ) -> tuple[list[str], int]:
        """Ids, and how many match in all."""
        searcher, (query, has_words) = self._index.searcher(), self._query(wanted, None)
        left_out = Query.term_set_query(self._schema, "id", without)
        query = Query.boolean_query([(Occur.Must, query), (Occur.MustNot, left_out)])
        offset = min(offset, searcher.num_docs)
        found = searcher.search(query, limit, True, None if has_words else "time", offset)
        ids = [str(searcher.doc(address).get_first("id")) for _, address in found.hits]
        return ids, int(found.count)  # type: ignore[attr-defined]

    def snippets(self, wanted: PaperFilter, papers: Iterable[Paper]) -> list[tuple[str, Marks]]:
        query, has_words = self._query(PaperFilter(q=wanted.q), None)
        cutter = tantivy.SnippetGenerator.create(self._index.searcher(), query, self._schema, "content")
        cutter.set_max_num_chars(_SNIPPET_CHARS)
        found = []
        for paper in papers:
            shown = _composed(shown_body(paper, _MAX_SNIPPED_CHARS)) if has_words else ""
            # Removing markup costs more than finding a match, so it is done only around the best one.
            best = cutter.snippet_from_doc(tantivy.Document(content=shown)).fragment()
            text = without_markup(_paragraphs_around(best, shown)) if best else ""
            snippet = cutter.snippet_from_doc(tantivy.Document(content=text))
            raw = snippet.fragment().encode()
            marks = [
                (len(raw[: one.start].decode()), len(raw[: one.end].decode()))
                for one in snippet.highlighted()
            ]
            found.append((snippet.fragment() or abstract_text(paper)[:_SNIPPET_CHARS], marks))
        return found

    def _document(self, position: int, time: int, record: Record) -> tantivy.Document:
        paper = record.body_as(Paper)
        stated = paper.provenance.author if paper.provenance else None
        names = [name for name in (paper.author_name, stated, *stated_names(paper)) if name]
        # The front matter is not in the shown text, and an older paper has these nowhere else.
        metadata = read_metadata(with_lf(paper.content))
        about = [paper.abstract or "", *paper.tags, *metadata.keywords, *names]
        about += [one.name for one in metadata.authors]
        fields = {
            "id": record.id,
            "title": _composed(paper.title),
            "about": [_composed(text) for text in dict.fromkeys(about)],
            "content": _composed(shown_text(paper.content).text),
            "key": record.signer.removeprefix("did:key:").lower(),
            "name": [self._spelling(name) for name in names],
            "tag": [_label(tag) for tag in paper.tags],
            "category": [_label(one) for one in (paper.category, *(paper.cross_list or ())) if one],
            "time": time,
            "position": position,
        }
        return tantivy.Document.from_dict(fields, self._schema)

    def _query(self, wanted: PaperFilter, last: int | None) -> tuple[Query, bool]:
        """Built from its words, so that nothing in it is ever read as the library's syntax."""
        clauses = [
            (Occur.MustNot if minus else Occur.Must, self._anywhere(words))
            for minus, phrase, word in _TERM.findall(_composed(wanted.q))
            if (words := self._words.analyze(phrase or word))
        ]
        if wanted.q.strip() and not clauses:
            return Query.empty_query(), False
        has_words = any(occur == Occur.Must for occur, _ in clauses)
        filters = [] if has_words else [Query.all_query()]
        if author := wanted.author.strip():
            filters.append(self._by_author(author))
        for name, label in (("tag", wanted.tag), ("category", wanted.category)):
            if label.strip():
                filters.append(Query.term_query(self._schema, name, _label(label), "basic"))
        for name, low, high in (("time", *time_range(wanted)), ("position", None, last)):
            if (low, high) != (None, None):
                filters.append(Query.range_query(self._schema, name, FieldType.Integer, low, high))
        clauses += [(Occur.Must, Query.const_score_query(one, 0)) for one in filters]
        return Query.boolean_query(clauses), has_words

    def _by_author(self, author: str) -> Query:
        # What looks like a key is never sought among names, so that no name can pass for one.
        if key := _KEY.fullmatch(author):
            return Query.regex_query(self._schema, "key", f"{key[1].lower()}[0-9a-z]*")
        if author.startswith("did:key:"):
            return Query.empty_query()
        family, _, given = author.partition(",")
        parts = filter(None, {self._spelling(author), self._spelling(f"{given} {family}")})
        return Query.boolean_query([(Occur.Should, self._phrase("name", [*part])) for part in parts])

    def _spelling(self, name: str) -> str:
        """In lower case, without accents, and with one space in place of any punctuation."""
        decomposed = unicodedata.normalize("NFKD", name).casefold()
        letters = "".join(one for one in decomposed if not unicodedata.combining(one))
        return _BETWEEN_NAMES.sub(" ", "".join(self._without_accents.analyze(letters))).strip()

    def _anywhere(self, words: list[str]) -> Query:
        fields = (Query.boost_query(self._phrase(name, words), weight) for name, weight in _WEIGHTS.items())
        return Query.boolean_query([(Occur.Should, one) for one in fields])

    def _phrase(self, field: str, words: list[str]) -> Query:
        if len(words) == 1:
            return Query.term_query(self._schema, field, words[0], "freq")
        return Query.phrase_query(self._schema, field, [*words])


def _paragraphs_around(part: str, text: str) -> str:
    start = text.find(part)
    end = text.find("\n\n", start + len(part))
    return text[max(0, text.rfind("\n\n", 0, start)) : end if end >= 0 else None]


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)
