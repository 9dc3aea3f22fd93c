"""The embedded judge beside the same checkpoint under transformers, on the same model inputs.

    python benchmarks/embedded.py FILE --metric hallucination --python ENV/bin/python

FILE holds cases with a 0 or 1 `label`, and ENV has torch and transformers. Our time is the whole
run's. Theirs is the model's alone: float32, every core, and batches sorted by length.
"""

import argparse
import json
import statistics
import subprocess
import sys
import time
from pathlib import Path


def under_transformers():
    import torch
    from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

    name, revision, prompts, answers, size = json.load(sys.stdin)
    tokenizer = AutoTokenizer.from_pretrained(name, revision=revision)
    model = AutoModelForSeq2SeqLM.from_pretrained(name, revision=revision).eval()
    yes, no = ([tokenizer(word).input_ids[0] for word in words] for words in answers)
    logits, started = {}, time.perf_counter()
    prompts.sort(key=lambda prompt: len(tokenizer(prompt).input_ids))
    with torch.inference_mode():
        for start in range(0, len(prompts), size):
            batch = prompts[start : start + size]
            inputs = tokenizer(batch, return_tensors="pt", padding=True)
            first = torch.zeros(len(batch), 1, dtype=torch.long)
            rows = model(**inputs, decoder_input_ids=first, use_cache=False).logits[:, 0]
            odds = rows[:, yes].logsumexp(1) - rows[:, no].logsumexp(1)
            logits.update(zip(batch, odds.tolist(), strict=True))
    json.dump([time.perf_counter() - started, logits], sys.stdout)


def main():
    from sklearn.metrics import roc_auc_score

    from adjudge import evaluate
    from adjudge.dataset import load_cases
    from adjudge.models.embedded import checkpoint, engine, scorer

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("--metric", default="hallucination")
    parser.add_argument("--python", required=True)
    parser.add_argument("--limit", type=int, default=200)
    parser.add_argument("--batch", type=int, default=4, help="for transformers")
    options = parser.parse_args()
    *cases, spare = load_cases(options.file)[: options.limit + 1]
    evaluate([spare], [options.metric], display=False)  # Loads the model.

    def auc():
        run = evaluate(cases, [options.metric], display=False)
        pairs = [(float(r.metadata["label"]), r.metrics_data[0].score) for r in run.test_results]
        return roc_auc_score(*zip(*(pair for pair in pairs if pair[1] is not None), strict=True))

    recorded_logits, ours = {}, engine.Engine.logits

    async def recorded(self, asked):
        found, tokens = await ours(self, asked)
        recorded_logits.update(found)
        return found, tokens

    engine.Engine.logits, started = recorded, time.perf_counter()
    our_auc, our_time = auc(), time.perf_counter() - started

    model = checkpoint.DEFAULT_MODEL, checkpoint.DEFAULT_REVISION
    job = json.dumps([*model, list(recorded_logits), [scorer.YES, scorer.NO], options.batch])
    command = [options.python, Path(__file__), "--transformers"]
    their_time, logits = json.loads(subprocess.check_output(command, input=job, text=True))

    async def replayed(self, asked):
        return {prompt: logits[prompt] for prompt in asked}, 0

    engine.Engine.logits = replayed
    print(f"{len(cases)} cases, {len(logits)} model inputs")
    print(f"adjudge: {len(cases) / our_time:.2f} cases a second, AUC {our_auc:.4f}")
    print(f"transformers: {len(cases) / their_time:.2f} cases a second, AUC {auc():.4f}")
    error = statistics.fmean((recorded_logits[p] - logits[p]) ** 2 for p in logits) ** 0.5
    print(f"{their_time / our_time:.2f} times as fast; log-odds differ by {error:.2f} (RMS)")


if __name__ == "__main__":
    under_transformers() if sys.argv[1:] == ["--transformers"] else main()
