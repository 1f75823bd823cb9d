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

# The simulator loads PTX, so this "ptxas" makes cubins that it takes. The example checks its result, which the broken
# PTX beside them could not give.
mkdir bin
cat >bin/ptxas <<'END'
#!/bin/sh
cat "$3" >"$5"
END
chmod +x bin/ptxas
build() { make -B CUDA_INCLUDE="$1" CUDA_LIBRARY="$2" CFLAGS="-std=c99 -Wall -Wextra -Wpedantic -Werror"; }
PATH=$PWD/bin:$PATH "$2" generate model.json -o vendor --emit c,cubin
cp vendor/model/model.c whole.c
sed -i 's/^"\.version/"broken/' vendor/model/model.c
build "$3" "$4"
./example

# A damaged cubin gives way to the PTX.
sed 's/^0x[0-9a-f]*u,0x[0-9a-f]*u,0x[0-9a-f]*u,0x[0-9a-f]*u,0x[0-9a-f]*u,0x[0-9a-f]*u,$/0u,0u,0u,0u,0u,0u,/' whole.c >vendor/model/model.c
build "$3" "$4"
./example
