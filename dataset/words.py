"""Chinese word boundaries, from jieba."""

import warnings
from functools import cache
from typing import Any


@cache
def _tokenizer() -> Any:
    with warnings.catch_warnings(action="ignore"):
        import jieba

    tokenizer = jieba.Tokenizer()
    # jieba's own start-up logs to standard error and trusts a cache file in the shared temporary folder.
    tokenizer.FREQ, tokenizer.total = tokenizer.gen_pfdict(tokenizer.get_dict_file())
    tokenizer.initialized = True
    return tokenizer


def cut_words(text: str, guess_new_words: bool = True) -> list[str]:
    """The text's words, which join to give the text again. The first call loads jieba's dictionary."""
    return list(_tokenizer().cut(text, HMM=guess_new_words))
