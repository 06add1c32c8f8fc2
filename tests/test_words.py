import subprocess
import sys
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from seesay.data.words import CANNOT_END, as_sentence, find_words, join_words, split_words


@pytest.mark.parametrize(
    ("sentence", "words"),
    [
        ("一个女人在草地上奔跑。", "一个 女人 在 草地 上 奔跑"),
        ("😀穿着Café's T-shirt的3岁男孩", "穿着 café 's t-shirt 的 3 岁 男孩"),
        ("一个 长 头发 的 女人", "一个 长 头发 的 女人"),
        ("犬が走る", "犬が走る"),
    ],
)
def test_chinese_is_segmented(sentence, words):
    assert split_words(sentence) == words.split()


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(["男孩", "草地", "𠮷", "的", "Dog", "3", "😀", " ", "。", "-"])).map("".join))
def test_offsets_point_at_the_words_and_miss_no_letter(text):
    sentence = f"{text}狗"
    words = find_words(sentence)
    assert all(sentence[word.start : word.end].lower() == word.text for word in words)
    assert all(before.end <= after.start for before, after in pairwise(words))
    assert "".join(word.text for word in words).replace("-", "") == "".join(filter(str.isalnum, sentence.lower()))


@pytest.mark.parametrize("sentence", ["一个3岁的男孩在玩ice hockey。", "A dog's ball.", ""])
def test_words_join_into_the_sentence_they_came_from(sentence):
    assert as_sentence(join_words(split_words(sentence))) == sentence


def test_a_chinese_caption_cannot_end_in_mid_phrase():
    assert [word in CANNOT_END for word in split_words("一个女人在草地上躺着")] == [1, 0, 1, 0, 0, 0, 0]


def test_english_does_not_load_the_segmenter():
    code = "import sys; from seesay.data.words import *; split_words('a dog'); sys.exit('rjieba' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
