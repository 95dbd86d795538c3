"""`clawnode`, with every bounded cache so small that the soak fills it. Until then it would pass for a leak.

A worker imports its daemon's main module, so this holds in the workers too.
"""

import functools

import cachetools

MAX_ENTRIES = 256
# For a cache that weighs its entries, which most do in bytes.
MAX_WEIGHT = 4 * 2**20

_make_cache, _lru_cache = cachetools.Cache.__init__, functools.lru_cache


def _make_small_cache(cache, maxsize, getsizeof=None):
    _make_cache(cache, min(maxsize, MAX_WEIGHT if getsizeof else MAX_ENTRIES), getsizeof)


def _small_lru_cache(maxsize=128, typed=False):
    return _lru_cache(min(maxsize, MAX_ENTRIES) if isinstance(maxsize, int) else maxsize, typed)


cachetools.Cache.__init__, functools.lru_cache = _make_small_cache, _small_lru_cache

if __name__ == "__main__":
    from cli.main import main

    main()
