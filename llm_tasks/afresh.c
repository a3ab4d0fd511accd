#include "llm_tasks/afresh.h"

#include <amx/model.h>

/* Small enough that memcpy uses ordinary stores, and not those that bypass the cache. */
enum { PIECE_BYTES = 1024 };

void llm_write_afresh(void *to, const void *from, size_t bytes) {
#pragma omp parallel for schedule(static)
    for (size_t done = 0; done < bytes; done += PIECE_BYTES) {
        memcpy((char *)to + done, (const char *)from + done,
               bytes - done < PIECE_BYTES ? bytes - done : PIECE_BYTES);
    }
}

typedef struct {
    const char *to, *from;
    size_t bytes;
} copy;

static void report_share(void *argument, const amx_team *team) {
    enum { LINE = 64 };
    const copy *all = argument;
    const size_t pieces = (all->bytes + PIECE_BYTES - 1) / PIECE_BYTES;
    const size_t end = pieces * (size_t)(team->index + 1) / (size_t)team->count * PIECE_BYTES;
    size_t byte = pieces * (size_t)team->index / (size_t)team->count * PIECE_BYTES;
    for (; byte < end && byte < all->bytes; byte += LINE) {
        amx_model_report(&(amx_event){.kind = AMX_EVENT_VECTOR_LOAD,
                                      .site = {__FILE__, __LINE__},
                                      .address = all->from + byte,
                                      .bytes = LINE});
        amx_model_report(&(amx_event){.kind = AMX_EVENT_VECTOR_STORE,
                                      .site = {__FILE__, __LINE__},
                                      .address = all->to + byte,
                                      .bytes = LINE});
    }
}

void llm_report_afresh(const amx_engine *engine, void *to, const void *from, size_t bytes) {
    amx_engine_parallel(engine, report_share, &(copy){to, from, bytes});
}
