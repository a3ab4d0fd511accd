/* Turns the tile model's vector work into events. Each kind reuses one, which is quicker. */
#include <amx/model.h>

static _Thread_local uint32_t latest;

static uint32_t next_number(void) { return ++latest != 0 ? latest : ++latest; }

uint32_t amx_trace_vector(amx_site site, amx_vector_class kind, uint32_t a, uint32_t b,
                          uint32_t c) {
    static _Thread_local amx_event event = {.kind = AMX_EVENT_VECTOR, .count = 1};
    event.site = site;
    event.vector = kind;
    event.made = next_number();
    event.used[0] = a;
    event.used[1] = b;
    event.used[2] = c;
    amx_model_report(&event);
    return event.made;
}

uint32_t amx_trace_load(amx_site site, const void *from, size_t bytes) {
    static _Thread_local amx_event event = {.kind = AMX_EVENT_VECTOR_LOAD};
    event.site = site;
    event.address = from;
    event.bytes = bytes;
    event.made = next_number();
    amx_model_report(&event);
    return event.made;
}

void amx_trace_store(amx_site site, const void *to, size_t bytes, uint32_t value) {
    static _Thread_local amx_event event = {.kind = AMX_EVENT_VECTOR_STORE};
    event.site = site;
    event.address = to;
    event.bytes = bytes;
    event.used[0] = value;
    amx_model_report(&event);
}

void amx_trace_prefetch(amx_site site, const void *address, int level) {
    static _Thread_local amx_event event = {.kind = AMX_EVENT_PREFETCH};
    event.site = site;
    event.address = address;
    event.level = level;
    amx_model_report(&event);
}

_Thread_local uint32_t amx_trace_scalar;
_Thread_local bool amx_trace_within_exp2;
