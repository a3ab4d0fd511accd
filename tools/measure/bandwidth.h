/* Loops that read memory as fast as they can. Which one wins depends on the CPU's prefetchers. */
#pragma once

#include <amx/base.h>

typedef struct {
    size_t streams; /* places that each thread reads in turn */
    int prefetch;   /* the cache level that software prefetch fills; 0 for none */
} read_loop;

/* The loops in turn; NULL past the last. */
const read_loop *read_loop_at(size_t index);

/* Reads every byte once, with the widest loads that `features` allow, and returns the XOR of the
 * 64-bit words. `data` is aligned to 64 bytes, and `bytes` is a multiple of 64. */
uint64_t read_loop_run(const read_loop *loop, uint32_t features, const void *data, size_t bytes);

/* Reads the buffer on OpenMP's default team. Returns bytes a second. */
double bandwidth_of(const read_loop *loop, amx_region buffer);
/* The same, once the buffer has been flushed. */
double bandwidth_sample(const read_loop *loop, amx_region buffer);
