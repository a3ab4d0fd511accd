#include "tools/predict/translate.h"

/* The source reports no scalar instructions. Each access is charged for its address and its loop,
 * and a prefetch for a loop of its own. They are passed on a few at a time, which is quicker. */
enum { SCALARS_PER_ACCESS = 2, SCALARS_PER_PREFETCH = 3, SCALARS_AT_ONCE = 6 };

/* The same line has the same number in every run, unless two collide; a full table gives 0. */
static uint16_t number_of(translator *t, amx_site site) {
    for (unsigned probe = 0; probe < MOST_SITES; probe++) {
        const unsigned at = ((unsigned)site.line * 37 + probe) % (MOST_SITES - 1) + 1;
        if (t->sites[at].file == site.file && t->sites[at].line == site.line) {
            return (uint16_t)at;
        }
        if (!t->sites[at].file) {
            t->sites[at] = site;
            return (uint16_t)at;
        }
    }
    return 0;
}

/* Vectors take the registers in turn. One so old that its register has gone is long since ready. */
static uint8_t register_of(const translator *t, uint32_t vector) {
    enum { NAMED = TIMING_REGISTERS - 2, ALWAYS_READY = TIMING_REGISTERS - 1 };
    return (uint8_t)(vector && t->latest - vector < NAMED ? vector % NAMED + 1 : ALWAYS_READY);
}

static timing_event translate(translator *t, const amx_event *in) {
    timing_event out = {0};
    if (in->kind == AMX_EVENT_REGION) {
        out.kind = TIMING_REGION;
    } else if (in->kind == AMX_EVENT_TILE_EXPAND) {
        out = (timing_event){.kind = TIMING_TILE_DECOMPRESS,
                             .tile = (uint8_t)in->tile,
                             .bytes = (uint32_t)in->bytes};
    } else {
        timing_event_from(in, &out);
    }
    out.address = space_address(t->memory, in->address);
    return out;
}

void translate_and_warm(translator *t, timing_core *core, const amx_event *event) {
    if (event->address) {
        const timing_event out = translate(t, event);
        timing_warm(core, &out);
    }
}

void translate_and_run(translator *t, timing_core *core, const amx_event *event) {
    timing_event out = translate(t, event);
    out.site = number_of(t, event->site);
    if (event->kind == AMX_EVENT_TILE_DOT) {
        out.count = (uint32_t)event->rows / AMX_TILE_ROWS;
    } else if (event->kind == AMX_EVENT_VECTOR || event->kind == AMX_EVENT_VECTOR_STORE) {
        out.from[0] = register_of(t, event->used[0]);
        out.from[1] = event->used[1] ? register_of(t, event->used[1]) : 0;
        out.from[2] = event->used[2] ? register_of(t, event->used[2]) : 0;
    }
    if (event->made) {
        t->latest = event->made;
        out.to = register_of(t, event->made);
    }
    timing_run(core, &out);
    if (event->address) {
        t->scalars += event->kind == AMX_EVENT_PREFETCH ? SCALARS_PER_PREFETCH : SCALARS_PER_ACCESS;
    }
    if (t->scalars >= SCALARS_AT_ONCE) {
        timing_run(core,
                   &(timing_event){.kind = TIMING_SCALAR, .count = t->scalars, .site = out.site});
        t->scalars = 0;
    }
}
