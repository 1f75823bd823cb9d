# Building needs cuda.h and the driver, or its stub. Only `make regenerate`, after a change to the spec, needs ptxgen.
CUDA_INCLUDE ?= /usr/local/cuda/include
CUDA_LIBRARY ?= /usr/local/cuda/lib64/stubs
PTXGEN ?= ptxgen

example: main.c vendor/model/model.c vendor/model/model.h
	$(CC) $(CFLAGS) -I vendor -isystem "$(CUDA_INCLUDE)" $(filter %.c,$^) -L "$(CUDA_LIBRARY)" -lcuda -o $@

.PHONY: regenerate
regenerate:
	"$(PTXGEN)" generate model.json -o vendor --emit c
