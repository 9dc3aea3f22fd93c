"""The embedded judge beside the same weights under transformers, on the same model inputs.

    python benchmarks/embedded.py FILE --metric hallucination --python ENV/bin/python

FILE holds English cases, and ENV has torch and transformers. Our CPU time is the whole run's.
Theirs is the model's alone: float32, in batches sorted by length.
"""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path


def under_transformers():
    import torch
    from safetensors.torch import load_file
    from transformers import AutoModelForSequenceClassification

    folder, adapter, texts, size = json.load(sys.stdin)
    torch.set_num_threads(1)  # More threads finish sooner, but take more CPU time.
    torch.set_grad_enabled(False)
    model = AutoModelForSequenceClassification.from_pretrained(folder, dtype=torch.float32).eval()
    trained = {name: tensor.float() for name, tensor in load_file(adapter).items()}
    for name, weight in model.named_parameters():
        name = name.removeprefix("deberta.").removesuffix(".weight")
        if f"{name}.up" in trained:
            weight += trained[f"{name}.up"] @ trained[f"{name}.down"]
    model.classifier.weight.data = trained["classifier.weight"]
    model.classifier.bias.data = trained["classifier.bias"]
    logits, started = [], time.process_time()
    for start in range(0, len(texts), size):
        batch = [torch.tensor(ids) for ids in texts[start : start + size]]
        ids = torch.nn.utils.rnn.pad_sequence(batch, batch_first=True)
        logits += model(ids, attention_mask=ids > 0).logits.tolist()
    json.dump([time.process_time() - started, logits], sys.stdout)


def main():
    import numpy as np

    from adjudge import evaluate
    from adjudge.dataset import load_cases
    from adjudge.models.embedded.checkpoint import ENGLISH
    from adjudge.models.embedded.encoder import Encoder, PairTokenizer, by_label

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("--metric", default="hallucination")
    parser.add_argument("--python", required=True)
    parser.add_argument("--limit", type=int, default=200)
    parser.add_argument("--batch", type=int, default=4, help="for transformers")
    options = parser.parse_args()
    *cases, spare = load_cases(options.file)[: options.limit + 1]
    evaluate([spare], [options.metric], display=False, cache=False)  # Loads the model.

    ours, predict = {}, Encoder.predict
    Encoder.predict = lambda self, prompt: ours.setdefault(prompt, predict(self, prompt))
    started, clock = time.process_time(), time.perf_counter()
    evaluate(cases, [options.metric], display=False, cache=False)
    our_time, elapsed = time.process_time() - started, time.perf_counter() - clock

    prompts = sorted(ours, key=lambda prompt: ours[prompt].tokens)
    texts = list(map(PairTokenizer(ENGLISH.converted()).ids, prompts))
    job = json.dumps([str(ENGLISH.download()), str(ENGLISH.adapter), texts, options.batch])
    command = [options.python, Path(__file__), "--transformers"]
    their_time, logits = json.loads(subprocess.check_output(command, input=job, text=True))

    gaps = [
        max(abs(ours[prompt].probabilities[label] - chance) for label, chance in theirs.items())
        for prompt, row in zip(prompts, logits, strict=True)
        for theirs in [by_label(np.array(row), prompt.head)]
    ]
    print(f"{len(cases)} cases, {len(prompts)} model inputs, {our_time / elapsed:.1f} cores busy")
    print(f"CPU s a case: {our_time / len(cases):.2f}; transformers {their_time / len(cases):.2f}")
    print(f"Probabilities differ by {np.mean(gaps):.4f} on average, and at most {max(gaps):.3f}")


if __name__ == "__main__":
    under_transformers() if sys.argv[1:] == ["--transformers"] else main()
