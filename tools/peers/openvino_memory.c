#include "tools/peers/openvino_memory.h"

#include "llm_tasks/random.h"
#include "tools/peers/library.h"
#include "tools/peers/openvino_api.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

enum { LEAST_BYTES = 4096, ALIGNMENT = 64 };

typedef struct buffer {
    struct buffer *next;
    amx_region region;
    amx_allocator from;
    uint64_t fingerprint;
    bool recent;
} buffer;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static buffer *buffers;
static amx_allocator source;

static int allocate(void **memory, size_t alignment, size_t bytes) {
    pthread_mutex_lock(&lock);
    const bool ours = source.allocate && bytes >= LEAST_BYTES && alignment <= ALIGNMENT;
    buffer *entry = ours ? malloc(sizeof *entry) : NULL;
    *memory = entry ? source.allocate(source.context, bytes + OV_SLACK_BYTES) : NULL;
    if (*memory) {
        *entry = (buffer){buffers, {*memory, bytes}, source, 0, true};
        buffers = entry;
    } else {
        free(entry);
    }
    pthread_mutex_unlock(&lock);
    return !ours ? posix_memalign(memory, alignment, bytes) : *memory ? 0 : ENOMEM;
}

static void release(void *memory) {
    pthread_mutex_lock(&lock);
    buffer **link = &buffers;
    while (*link && (*link)->region.data != memory) {
        link = &(*link)->next;
    }
    buffer *entry = *link;
    if (entry) {
        *link = entry->next;
        entry->from.release(entry->from.context, memory, entry->region.bytes + OV_SLACK_BYTES);
    }
    pthread_mutex_unlock(&lock);
    free(entry ? (void *)entry : memory);
}

bool openvino_memory_begin(amx_allocator allocator) {
    static const char plugin[] = "openvino_intel_cpu_plugin";
    static bool redirected;
    redirected =
        redirected || (peer_library_redirect(plugin, "free", (void (*)(void))release) &&
                       peer_library_redirect(plugin, "posix_memalign", (void (*)(void))allocate));
    pthread_mutex_lock(&lock);
    source = allocator;
    pthread_mutex_unlock(&lock);
    return redirected && allocator.allocate;
}

static uint64_t fingerprint_of(amx_region region) {
    enum { STRIDE = 17 * ALIGNMENT };
    uint64_t print = 0, word;
    for (size_t at = 0; at + sizeof word <= region.bytes; at += STRIDE) {
        memcpy(&word, (const char *)region.data + at, sizeof word);
        print = llm_random(print, word);
    }
    return print;
}

void openvino_memory_remember(void) {
    pthread_mutex_lock(&lock);
    for (buffer *entry = buffers; entry; entry = entry->next) {
        entry->fingerprint = entry->recent ? fingerprint_of(entry->region) : 0;
    }
    pthread_mutex_unlock(&lock);
}

/* A full list gives up its smallest region. */
static void add_cold(llm_case_info *info, amx_region region) {
    if (info->cold_count < LLM_MAX_COLD_REGIONS) {
        info->cold[info->cold_count++] = region;
        return;
    }
    amx_region *smallest = &region;
    for (size_t i = 0; i < info->cold_count; i++) {
        smallest = info->cold[i].bytes < smallest->bytes ? &info->cold[i] : smallest;
    }
    *smallest = region;
}

void openvino_memory_end(llm_case_info *info) {
    pthread_mutex_lock(&lock);
    source = (amx_allocator){0};
    for (buffer *entry = buffers; entry; entry = entry->next) {
        if (info && entry->recent && entry->fingerprint == fingerprint_of(entry->region)) {
            add_cold(info, entry->region);
        }
        entry->recent = false;
    }
    pthread_mutex_unlock(&lock);
}
