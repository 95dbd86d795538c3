"""All the sources of one node, which share one client and one cache."""

from pathlib import Path

from verify.sources.adapter import Adapter
from verify.sources.adapters.arxiv import Arxiv
from verify.sources.adapters.crossref import CrossRef
from verify.sources.adapters.datacite import DataCite
from verify.sources.adapters.doi import DoiOrg
from verify.sources.adapters.europe_pmc import BioRxiv, EuropePmc
from verify.sources.adapters.materials_project import MaterialsProject
from verify.sources.adapters.oeis import Oeis
from verify.sources.adapters.openalex import OpenAlex
from verify.sources.adapters.pubchem import PubChem
from verify.sources.adapters.pubmed import PubMed
from verify.sources.adapters.semantic_scholar import SemanticScholar
from verify.sources.adapters.uniprot import UniProt
from verify.sources.cache import Cache
from verify.sources.channel import Channel
from verify.sources.http import Http
from verify.sources.settings import SourcesSettings
from verify.sources.source import Source

# To add one, write its adapter, and give it a row here and in the settings.
ADAPTERS: list[type[Adapter]] = [
    CrossRef,
    DoiOrg,
    DataCite,
    Arxiv,
    SemanticScholar,
    OpenAlex,
    PubMed,
    EuropePmc,
    PubChem,
    UniProt,
    Oeis,
    MaterialsProject,
]


class Sources:
    """Opens nothing until one is asked."""

    def __init__(self, settings: SourcesSettings, cache_file: Path) -> None:
        self.patience_s = settings.patience_s
        self._http = Http(settings.timeout_s)
        self._cache = Cache(cache_file, settings.cache_mb * 2**20)
        self.channels = {kind.name: Channel(kind, settings, self._http) for kind in ADAPTERS}
        self.all = {name: Source(one.adapter, one, self._cache) for name, one in self.channels.items()}
        europe = self.channels[EuropePmc.name]
        self.all[BioRxiv.name] = Source(BioRxiv(europe.ask, None, None), europe, self._cache)

    def __getitem__(self, name: str) -> Source:
        return self.all[name]

    def is_on(self, name: str) -> bool:
        return not self.all[name].channel.off

    @property
    def recoveries(self) -> int:
        """Rises whenever a source that had been failing answers again.

        While it stands still, a check that met a failing source would meet it again. It asks nothing itself.
        """
        return sum(channel.recoveries for channel in self.channels.values())

    async def close(self) -> None:
        await self._http.close()
        self._cache.close()
