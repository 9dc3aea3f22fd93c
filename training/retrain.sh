#!/usr/bin/env bash
# Train both adapters from the base weights, and put them in the package: retrain.sh PUBLIC WORK
set -euo pipefail
here=$(dirname "$0") public=$1 work=$2
export ONEDNN_PRIMITIVE_CACHE_CAPACITY=20000 # Texts have many lengths, and each needs its kernels.

for plan in english:6 multilingual:2; do
  model=${plan%:*} rounds=${plan#*:}
  for round in $(seq "$rounds"); do
    python "$here/train.py" "$model" "$round" --public "$public" --work "$work"
  done
  cp "$work/$model-$rounds.safetensors" "$here/../src/adjudge/models/embedded/adapters/$model.safetensors"
done
