"""Beam search as a textbook has it, for one text."""

import math

from seesay.generate.beam import END, UNKNOWN


def plain_beam_search(log_chances, beam, max_words, cannot_end, length_power):
    """`log_chances` maps the words so far to a list. Returns the best beam that ended, or None."""

    def allowed(words, word):
        if word == END:
            return bool(words) and not cannot_end[words[-1]]
        triples = list(zip(words, words[1:], words[2:], strict=False))
        return word != UNKNOWN and words[-1:] != (word,) and (*words[-2:], word) not in triples

    def merit(entry):
        return entry[0] / len(entry[1]) ** length_power

    beams = [(0.0, ())]
    for _ in range(max_words + 1):
        grown = [entry for entry in beams if END in entry[1]]
        for total, words in (entry for entry in beams if END not in entry[1]):
            chances = enumerate(log_chances(words))
            grown += [(total + c, (*words, word)) for word, c in chances if allowed(words, word) and c > -math.inf]
        beams = sorted(grown, key=merit, reverse=True)[:beam]
    ended = [entry for entry in beams if END in entry[1]]
    return list(max(ended, key=merit)[1][:-1]) if ended else None
