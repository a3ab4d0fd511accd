#include "tools/plugin/tiles.h"

#include "tools/plugin/include/amx_mfu_tiles.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

_Static_assert((int)AMX_MFU_DOT_FP16 == (int)AMX_DOT_FP16 &&
                   (int)AMX_MFU_DOT_SU == (int)AMX_DOT_SU &&
                   (int)AMX_MFU_DOT_US == (int)AMX_DOT_US && (int)AMX_MFU_DOT_UU == (int)AMX_DOT_UU,
               "the products are numbered alike");

/* A plug-in's constructors run before any watch, and may configure tiles. */
static struct {
    tiles_mode mode;
    const tiles_buffer *buffers;
    size_t count;
    unsigned number;
    _Atomic(const void *) first_thread;
    atomic_bool by_several_threads, faulted;
    amx_site fault;
} watch = {.mode = TILES_MODELLED};

/* The watch whose buffers the checker has for this thread. A release makes it forget them. */
static _Thread_local unsigned declared_in;

void tiles_watch(tiles_mode mode, const tiles_buffer *buffers, size_t count) {
    watch.mode = mode;
    watch.buffers = buffers;
    watch.count = count;
    watch.number++;
    watch.first_thread = NULL;
    watch.by_several_threads = watch.faulted = false;
    watch.fault = (amx_site){0};
}

tiles_seen tiles_unwatch(void) {
    watch.count = 0;
    return (tiles_seen){watch.first_thread != NULL, watch.by_several_threads, watch.fault};
}

/* Whether this thread's instruction goes to the model. */
static bool admit(void) {
    const void *first = watch.first_thread, *me = &declared_in;
    if (first == me ||
        (!first && atomic_compare_exchange_strong(&watch.first_thread, &first, me))) {
        return watch.mode != TILES_REFUSED;
    }
    if (!watch.by_several_threads) {
        watch.by_several_threads = true;
    }
    return watch.mode == TILES_MODELLED;
}

static void keep_fault(amx_site site, amx_fault found) {
    /* Taken, or the library's next operator would report it as its own. */
    if (found && amx_model_take_fault() && !atomic_exchange(&watch.faulted, true)) {
        watch.fault = site;
    }
}

static void declare_buffers(void) {
    if (declared_in == watch.number || watch.mode != TILES_MODELLED || !watch.count) {
        return;
    }
    declared_in = watch.number;
    for (const tiles_buffer *at = watch.buffers; at < watch.buffers + watch.count; at++) {
        amx_model_report(&(amx_event){.kind = AMX_EVENT_BUFFER,
                                      .site = {at->name, 0},
                                      .address = at->data,
                                      .bytes = at->bytes});
    }
}

void amx_mfu_tile_configure(const char *file, int line, const void *config) {
    const amx_site site = {file, line};
    amx_tile_config copy; /* the instruction needs no alignment */
    if (admit()) {
        keep_fault(site, amx_model_configure(site, memcpy(&copy, config, sizeof copy)));
        declared_in = 0;
    }
}

void amx_mfu_tile_read_config(void *config) {
    amx_tile_config copy;
    amx_model_read_config(&copy);
    memcpy(config, &copy, sizeof copy);
}

void amx_mfu_tile_release(const char *file, int line) {
    if (admit()) {
        amx_model_release((amx_site){file, line});
        declared_in = 0;
    }
}

void amx_mfu_tile_zero(const char *file, int line, int tile) {
    const amx_site site = {file, line};
    if (admit()) {
        keep_fault(site, amx_model_zero(site, tile));
    }
}

void amx_mfu_tile_load(const char *file, int line, int tile, const void *base, ptrdiff_t stride,
                       int streaming) {
    const amx_site site = {file, line};
    if (admit()) {
        declare_buffers();
        keep_fault(site, amx_model_load(site, tile, base, stride, streaming));
    }
}

void amx_mfu_tile_store(const char *file, int line, int tile, void *base, ptrdiff_t stride) {
    const amx_site site = {file, line};
    if (admit()) {
        declare_buffers();
        keep_fault(site, amx_model_store(site, tile, base, stride));
    }
}

void amx_mfu_tile_dot(const char *file, int line, int type, int c, int a, int b) {
    const amx_site site = {file, line};
    if (admit()) {
        keep_fault(site, amx_model_dot(site, (amx_dot_type)type, c, a, b));
    }
}

void amx_mfu_model_prefetch(const char *file, int line, const void *address, int locality) {
    /* T0 and NTA fill L1; T1 and T2 stop at L2. */
    const int level = locality % 4 == 1 || locality % 4 == 2 ? 2 : 1;
    const void *first = watch.first_thread;
    if (watch.mode == TILES_PREDICTED && first == &declared_in) {
        amx_model_report(&(amx_event){
            .kind = AMX_EVENT_PREFETCH, .site = {file, line}, .address = address, .level = level});
    }
}

/* A plug-in's syscall(), which grants the tiles on any machine. */
long amx_mfu_model_syscall(long number, ...);
long amx_mfu_model_syscall(long number, ...) {
    enum { GET_SUPPORTED = 0x1021, GET_PERMITTED, REQUEST, TILE_CONFIG = 17, TILE_DATA };
    long words[6];
    va_list list;
    va_start(list, number);
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        words[i] = va_arg(list, long);
    }
    va_end(list);
    const int code = number == SYS_arch_prctl ? (int)words[0] : 0;
    if (code == REQUEST && (int)words[1] == TILE_DATA) {
        return 0;
    }
    if (code == GET_SUPPORTED || code == GET_PERMITTED) {
        uint64_t *features = (uint64_t *)words[1]; /* NOLINT(performance-no-int-to-ptr) */
        *features = 0;
        syscall(number, code, features);
        *features |= 1U << TILE_CONFIG | 1U << TILE_DATA;
        return 0;
    }
    return syscall(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}
