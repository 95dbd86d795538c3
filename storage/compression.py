"""Compresses small values, each by itself, with a dictionary of the text that most of them share.

The dictionaries are part of the store's format, so not a byte of them may change. They need not keep up with
the reviews' wording or the rows' fields: what they lack only takes more room.
"""

import zlib
from dataclasses import dataclass

# Negative for no header and no checksum, as each row of the store has a checksum already.
_WINDOW_BITS = -15
# zlib's default of 8 would take longer to clear its tables than to compress a row.
_MEMORY_LEVEL = 5


@dataclass(frozen=True)
class Compressor:
    dictionary: bytes

    def compress(self, value: bytes) -> bytes:
        deflater = zlib.compressobj(wbits=_WINDOW_BITS, memLevel=_MEMORY_LEVEL, zdict=self.dictionary)
        return deflater.compress(value) + deflater.flush()

    def expand(self, compressed: bytes) -> bytes:
        """Raises zlib.error unless it is one whole value."""
        inflater = zlib.decompressobj(_WINDOW_BITS, self.dictionary)
        value = inflater.decompress(compressed)
        if not inflater.eof or inflater.unused_data:
            raise zlib.error("it is cut short, or has more after its end")
        return value


# The JSON of a paper's entry in the copy index, its state in the fold, and its summary.
FOR_ROWS = Compressor(
    b'{"prose_words":,"words_per_key":,"prose_keys":[""],"other_keys":[]}'
    b'{"kind":"paper","family":null,"author":"did:key:z6Mk","withdrawn":false,"opinions":[{"review":"bafyrei'
    b'","validator":"did:key:z6Mk","verdict":"accept","about":"paper","basis":{"charter":"bafyrei","family":'
    b'null,"updates":[]},"score":300,"time":17,"references_unchecked":true,"reproduced":0,"rules":"paper/3"}]'
    b',"height":null,"place":0,"entered_on":{"charter":"bafyrei","family":null,"updates":[]},"listed":["bafyr'
    b'ei"],"removed_at":null,"rejected_on":null,"rejected_at":null,"target":null,"refuted_by":[]}'
    b'{"id":"bafyrei","kind":"paper","title":"","author":"did:key:z6Mk","author_name":null,"stated_authors":['
    b'],"stated_author_count":0,"host":"did:key:z6Mk","footing":"trusted","time":17,"listed_at":17,"arrived_a'
    b't":17,"position":,"status":"mempool","status":"canonical","score":3.0,"reproduced":0,"height":,"revises'
    b'":null,"superseded":false,"references_unchecked":false,"proves_host":false}'
)

# The CBOR of ballots, of a paper, and of a review with its evidence.
FOR_RECORDS = Compressor(
    b"\xa7av\x01dbody\xa4eentry\xa3dtypedseallcertificates\xa2greviews\x83x;bafyreillast_removal\x00kvalid_ro"
    b"und dkindhproposal\xa3eround\x00evaluex;bafyreifheightdkindgprevotedkindiprecommit\xa7av\x01dbody\xa7dt"
    b"ags\x80etitlexgcontentygrevises\xf6habstract\xf6jprovenance\xf6kauthor_name\xf6dkindepaper\n\n## Abstra"
    b"ct\n\nIn this paper we present \n\n## Introduction\n\n\n\n## Methods\n\n\n\n## Results\n\n\n\n## Discus"
    b"sion\n\n\n\n## Conclusion\n\n\n\n## References\n\n[1] Proceedings of the International Conference on Jo"
    b"urnal of et al. https://doi.org/10. arXiv preprint identifiers: identifiers in the text: it exists: cod"
    b"e: 1 ran; proofs: Lean blocks: ; the faults are on line miscited. The record has it is not in CrossRef,"
    b" which proves nothing: it gives no year it gives no title that could be searched for it names no journa"
    b"l or conference, and may be a book, a report or a white paper dtextdlinecgotftargetgverdictjreproducedg"
    b"outcomednote (it costs ), less for its notesematchbidcdoidkinddworkdyearepagesetitlefsourcehcrossreffve"
    b"nuesfvolumegauthorsharxiv_idkis_preprint\xf5freasonuit matches the recordgverdicthverified\xa7av\x01dbo"
    b"dy\xa8eaboutepaperebasis\xa3ffamily\xf6gcharterx;bafyreigupdates\x80erulesgpaper/3escore\x19\x01,greaso"
    b"ns\x85xhstub: it is not a stub: it has words of prose, not counting code, numbers, references and repet"
    b"itionx*copy: it is not a copy of a promoted paperxfabricated-references: references: 2 unchecked; at li"
    b"ne , it could not be looked up: CrossRef, DataCite, OpenAlex, Semantic Scholar, arXiv (it is turned off"
    b")xunbound-figures: 2 of the 2 figures in its abstract, results and tables (100%) are not bound to a run"
    b", so nobody has checked them: and more, at line xGscore: 3.00 of 10: 3 for its form, and nothing verifi"
    b"ed that earns moregsubjectx;bafyreigverdictfaccepthevidence\xacdcode\x80edepth\x19\x01fjudges\x80fproof"
    b"s\x80fscores\xaagnovelty\x19\x01,gresults\x19\x01,habstract\x19\x01,jconclusion\x19\x01,jdiscussion\x19"
    b"\x01,jreferences\x19\x01,kmethodology\x19\x01,lintroduction\x19\x01,oreproducibility\x19\x01,pcitation_"
    b"quality\x19\x01,gnumbers\xa9gfigures\x00gunbound\x00hasserted\x00hunstable\x00iunchecked\x00jreproduced"
    b"\x00lcontradicted\x00pabstract_figures\x00sabstract_reproduced\x00gresults\x80hfindings\x85\xa4dline"
    b"\xf6druledstubfdetailxbit is not a stubgoutcomedpass\xa4dline\xf6druledcopyfdetailx$it is not a copy of"
    b" a promoted papergoutcomedpass\xa4dline\xf6druleufabricated-referencesfdetailxgoutcomeiunchecked\xa4dli"
    b"nedruleounbound-figuresfdetailxgoutcomeiunchecked\xa4dline\xf6druleescorefdetailx@3.00 of 10goutcomedpa"
    b"sshsections\xa7gresults\x0fhabstract\x03jconclusion\x17jdiscussion\x13jreferences\x18kmethodology\x0bli"
    b"ntroduction\x07iscored_bydformjreferences\x82\xa5dline\x18dtextxecausejnot_listedfreasonx8it cannot be "
    b"looked up: it names no person as its authorgverdictiunchecked\xa5dline\x18dtextecausemcould_not_askfrea"
    b"sonxgverdictiuncheckedkidentifiers\x80dhostx8did:key:z6Mkdkindfreviewdtime\x1b\x00\x00\x01fsignerx8did:"
    b"key:z6Mkgnetworkx;bafyrei\x81X@"
)
