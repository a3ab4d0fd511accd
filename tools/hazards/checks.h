/* The checks behind hazards.h. Each has its own state for each thread, which starts as zeros. */
#pragma once

#include "hazards.h"

/* ---- findings.c: shared by all threads ---- */

void findings_add(hazard_kind kind, amx_site site, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void findings_mark_incomplete(void);
hazard_report findings_take(void);

/* ---- Events ---- */

static inline bool event_releases(const amx_event *event) {
    return event->kind == AMX_EVENT_RELEASE ||
           (event->kind == AMX_EVENT_CONFIGURE &&
            ((const amx_tile_config *)event->address)->palette == 0);
}

static inline const char *transfer_name(const amx_event *event) {
    return event->kind == AMX_EVENT_TILE_LOAD ? "load" : "store";
}

/* `rows` runs of `bytes`, `stride` apart. */
typedef struct {
    uintptr_t first;
    ptrdiff_t stride;
    size_t rows, bytes;
} footprint;

static inline footprint event_footprint(const amx_event *event) {
    const size_t rows = event->kind == AMX_EVENT_VECTOR_STORE ? 1 : event->rows;
    return (footprint){(uintptr_t)event->address, event->stride, rows, event->bytes};
}

static inline uintptr_t row_start(const footprint *access, size_t row) {
    return access->first + row * (size_t)access->stride;
}

static inline bool ranges_overlap(uintptr_t a, size_t a_bytes, uintptr_t b, size_t b_bytes) {
    return a < b + b_bytes && b < a + a_bytes;
}

/* ---- faults.c: instructions that the hardware refuses ---- */

typedef struct {
    bool explained;       /* why there is no configuration has been reported */
    amx_site released_at; /* no file if the thread never had a configuration */
} fault_check;

void faults_see(fault_check *check, const amx_event *event);

/* ---- dataflow.c: what each tile holds, and whether that is used or lost ---- */

typedef struct {
    enum {
        TILE_UNSET,
        TILE_LOADED, /* and not yet read */
        TILE_WIPED,  /* by LDTILECFG, while loaded and not yet read */
        TILE_SET,
        TILE_RESULT, /* of products, and not yet read */
    } holds;
    amx_site site; /* of the instruction that made it so */
} tile_flow;

typedef struct {
    tile_flow tiles[AMX_TILES];
    bool derailed; /* an instruction faulted, so what follows from its absence is no news */
} dataflow_check;

void dataflow_see(dataflow_check *check, const amx_event *event);
void dataflow_finish(dataflow_check *check);

/* ---- buffers.c: the memory that a thread has declared ---- */

typedef struct {
    uintptr_t start;
    size_t bytes;
    amx_buffer_note note;
    amx_site site;
} declared_buffer;

typedef struct {
    declared_buffer *items;
    size_t count, capacity;
    bool incomplete; /* one could not be recorded, so no access can be called out of bounds */
} buffer_list;

/* False for a load or store that is out of bounds. */
bool buffers_see(buffer_list *list, const amx_event *event);
/* The A or B operand that holds `address`, or NULL. */
const declared_buffer *buffers_operand_at(const buffer_list *list, uintptr_t address);
void buffers_free(buffer_list *list);

/* ---- padding.c: what is multiplied beyond the end of K ---- */

typedef struct {
    bool found;
    size_t row, byte, depth_bytes;
    uint8_t value;
} stray_byte;

typedef struct {
    bool known; /* the tile is as its load left it */
    amx_site site;
    size_t rows, bytes;
    uint16_t halves[AMX_TILE_ROWS][AMX_TILE_ROW_BYTES / 2];
    /* In declared padding. The two differ because -0 is a zero. */
    stray_byte as_integers, as_floats;
} loaded_tile;

typedef struct {
    loaded_tile tiles[AMX_TILES];
} padding_check;

void padding_see(padding_check *check, const buffer_list *buffers, const amx_event *event,
                 bool in_bounds);

/* ---- slow.c: patterns that cost time ---- */

/* Estimated cycles of work so far, for each of the units that run side by side. */
typedef struct {
    double matrix, memory, vector;
} unit_clocks;

typedef struct {
    footprint written;
    amx_site site;
    unit_clocks at;
} recent_store;

enum { RECENT_STORES = 64, RECENT_CONFIGS = 3 };

typedef struct {
    unit_clocks now;
    recent_store stores[RECENT_STORES]; /* a ring, as is the next */
    unit_clocks configs[RECENT_CONFIGS];
    size_t store_count, config_count;
} slow_check;

void slow_see(slow_check *check, const amx_event *event);
