/* Memory between two inaccessible pages, touching one of them at random. It starts as POISON,
 * which is a NaN in every float type, and the slack beside it must still be so when it is freed. */
#pragma once

#include <amx/base.h>

enum { POISON = 0xff };

/* Lasts until guard_finish. */
void *guard_alloc(size_t bytes, size_t alignment);
#define GUARDED(type, count) ((type *)guard_alloc((count) * sizeof(type), _Alignof(type)))

/* For an engine. It refuses more than 1 GiB at once. */
amx_allocator guard_allocator(void);

typedef struct {
    size_t calls;
    size_t live_bytes;
    size_t refuse_call; /* the value of `calls`, counted from 1, that gets NULL; 0 for none */
} allocator_record;

extern allocator_record guard_record;

/* Frees everything. Fails the test if the library has leaked. */
void guard_finish(void);
/* The same with no checks, for what a failed test left behind. */
void guard_reset(void);

bool is_poison(const void *memory, size_t bytes);
