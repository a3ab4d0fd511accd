#include "llm_tasks/afresh.h"

#include <string.h>

/* Small enough that memcpy uses ordinary stores, and not those that bypass the cache. */
enum { PIECE_BYTES = 1024 };

void llm_write_afresh(void *to, const void *from, size_t bytes) {
#pragma omp parallel for schedule(static)
    for (size_t done = 0; done < bytes; done += PIECE_BYTES) {
        memcpy((char *)to + done, (const char *)from + done,
               bytes - done < PIECE_BYTES ? bytes - done : PIECE_BYTES);
    }
}
