#include "tools/timing/event.h"

_Static_assert((int)TIMING_DIVIDE == (int)AMX_VECTOR_DIVIDE, "the vector classes are alike");

bool timing_event_from(const amx_event *in, timing_event *out) {
    static const struct {
        bool timed;
        timing_kind kind;
    } kinds[] = {
        [AMX_EVENT_CONFIGURE] = {true, TIMING_TILE_CONFIGURE},
        [AMX_EVENT_RELEASE] = {true, TIMING_TILE_RELEASE},
        [AMX_EVENT_TILE_ZERO] = {true, TIMING_TILE_ZERO},
        [AMX_EVENT_TILE_LOAD] = {true, TIMING_TILE_LOAD},
        [AMX_EVENT_TILE_STORE] = {true, TIMING_TILE_STORE},
        [AMX_EVENT_TILE_DOT] = {true, TIMING_TILE_DOT},
        [AMX_EVENT_PREFETCH] = {true, TIMING_PREFETCH},
        [AMX_EVENT_VECTOR_LOAD] = {true, TIMING_VECTOR_LOAD},
        [AMX_EVENT_VECTOR_STORE] = {true, TIMING_VECTOR_STORE},
        [AMX_EVENT_VECTOR] = {true, TIMING_VECTOR},
        [AMX_EVENT_BARRIER] = {true, TIMING_BARRIER},
    };
    if (in->kind >= sizeof kinds / sizeof *kinds || !kinds[in->kind].timed) {
        return false;
    }
    *out = (timing_event){.kind = kinds[in->kind].kind,
                          .unit = in->vector,
                          .hint = in->level == 2 ? TIMING_T1 : TIMING_T0,
                          .tile = in->tile,
                          .a = in->a,
                          .b = in->b,
                          .rows = in->rows,
                          .streaming = in->streaming,
                          .bytes = in->bytes,
                          .count = in->count,
                          .address = (uintptr_t)in->address,
                          .stride = in->stride};
    return true;
}
