"""The one place where model inputs become logits."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

YES = ("yes", "Yes")
NO = ("no", "No", "it")  # Flan's third answer on entailment is "it is not possible to tell".
ANSWERS = YES + NO


class Scorer:
    """One decoder step of a converted T5 model. Call it from up to `threads` threads at once."""

    def __init__(self, folder: Path, threads: int) -> None:
        import ctranslate2
        from tokenizers import Tokenizer

        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json")).compile()
        # A core for each batch: threads that share a batch spend their time waiting on each other.
        self._model = ctranslate2.Translator(
            str(folder), compute_type="int8", inter_threads=threads, intra_threads=1
        )

    def tokens(self, prompt: str) -> list[str]:
        return self._tokenizer.tokenize(prompt, truncation=None, padding=None)

    def logits(self, prompts: Sequence[str]) -> list[float]:
        """The log-odds of yes against no as the first word of each answer."""
        import numpy as np

        results = self._model.translate_batch(
            [self.tokens(prompt) for prompt in prompts],
            beam_size=1,
            max_input_length=0,
            max_decoding_length=1,
            return_logits_vocab=True,
        )
        rows = np.array([np.array(result.logits[0][0])[-len(ANSWERS) :] for result in results])
        yes, no = (np.logaddexp.reduce(part, axis=1) for part in np.hsplit(rows, [len(YES)]))
        return [float(logit) for logit in yes - no]
