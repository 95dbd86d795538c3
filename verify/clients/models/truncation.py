"""Tells from an endpoint's count of tokens whether it cut the prompt, as Ollama does without a word.

A low count may only mean a good tokenizer or a cache, so it is no proof. The proof is that the count does not
grow when the same prompt is sent again with a line added.
"""

import re

# It goes first, where it also defeats a cache.
PADDING = f"Ignore this line: {' '.join(map(str, range(40)))}\n"
_PADDING_TOKENS = range(8, 400)
# No context is so short that it would cut this.
_MIN_CUT_CHARS = 2000
_USUAL_CHARS_PER_TOKEN = 5.2
# However well one prompt packed, a count below this is doubted.
_MAX_CHARS_PER_TOKEN = 8
# A cut leaves a whole context or half of one, give or take a few tokens. Contexts are multiples of these.
_ROUND_SIZES = {1024: 5, 500: 2}
# Most are powers of two, of which an endpoint may keep a little for itself.
_FULL = 0.96
_WIDE = re.compile("[\u3040-\u9fff\uac00-\ud7af]")


class TruncationCheck:
    def __init__(self) -> None:
        self._chars_per_token = _USUAL_CHARS_PER_TOKEN

    def doubts(self, prompt: str, count: int) -> bool:
        if not count or (size := _size(prompt)) < _MIN_CUT_CHARS:
            return False
        is_round = any((count + near) % step <= 2 * near for step, near in _ROUND_SIZES.items())
        fills_context = count >= _FULL * 2 ** count.bit_length()
        return is_round or fills_context or size > count * self._chars_per_token

    def was_whole(self, prompt: str, count: int, padded_count: int) -> bool:
        if padded_count - count in _PADDING_TOKENS:
            packed = min(1.1 * _size(prompt) / count, _MAX_CHARS_PER_TOKEN)
            self._chars_per_token = max(self._chars_per_token, packed)
            return True
        # The first count may have left out what was cached.
        return padded_count - count >= _PADDING_TOKENS.stop and not self.doubts(prompt, padded_count)


def _size(prompt: str) -> int:
    """A Chinese, Japanese or Korean character says as much as three letters."""
    return len(prompt) + 2 * len(_WIDE.findall(prompt))
