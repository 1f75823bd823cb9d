#!/bin/sh
# usage: example_test.sh EXAMPLE PTXGEN CUDA_INCLUDE SIMULATOR
set -eu
copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT
cp -R "$1/." "$copy"
cd "$copy"
export LD_LIBRARY_PATH="$4"

# What is vendored builds with no ptxgen.
make PTXGEN=false CUDA_INCLUDE="$3" CUDA_LIBRARY="$4" CFLAGS="-std=c99 -Wall -Wextra -Wpedantic -Werror"
for capability in 80 90; do PTXGEN_SIM_CAPABILITY=$capability ./example; done

sed -i 's/"kernels": \[/&{"name": "down", "op": "linear", "weight": "q4_k", "m": 1, "n": 8, "k": 256, "input": "f32"},/' model.json
make regenerate PTXGEN="$2"
make CUDA_INCLUDE="$3" CUDA_LIBRARY="$4"
nm example | grep model_down_launch
./example
