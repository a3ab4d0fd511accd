/* The tile model's state, faults and events. The arithmetic is in tile_products.c. */
#include "observer.h"
#include "tile_products.h"

typedef struct {
    amx_tile_data tiles[AMX_TILES];
    amx_tile_config config; /* all zero while there is none */
    amx_fault first_fault;
} tile_state;

static _Thread_local tile_state state;
amx_observer amx_the_observer;

void amx_model_observe(const amx_observer *chosen) {
    amx_the_observer = chosen ? *chosen : (amx_observer){0};
}

void amx_model_report(const amx_event *event) {
    if (amx_the_observer.event) {
        amx_the_observer.event(amx_the_observer.context, event);
    }
}

amx_fault amx_model_take_fault(void) {
    const amx_fault fault = state.first_fault;
    state.first_fault = AMX_FAULT_NONE;
    return fault;
}

void amx_model_read_config(amx_tile_config *config) { *config = state.config; }

/* Announces an instruction, and says whether it is to move data. One that does not fault ends with
 * start_row at zero. */
static bool issue(const amx_event *event) {
    const bool allowed =
        !amx_the_observer.event || amx_the_observer.event(amx_the_observer.context, event);
    if (event->fault) {
        if (!state.first_fault) {
            state.first_fault = event->fault;
        }
        return false;
    }
    state.config.start_row = 0;
    return !amx_the_observer.skip_arithmetic && (allowed || event->kind == AMX_EVENT_TILE_DOT);
}

/* ---- Configuration ---- */

static bool config_is_valid(const amx_tile_config *config) {
    if (config->palette != 1) {
        return config->palette == 0;
    }
    for (size_t i = 0; i < sizeof config->reserved; i++) {
        if (config->reserved[i]) {
            return false;
        }
    }
    for (size_t tile = 0; tile < sizeof config->rows; tile++) {
        const unsigned rows = config->rows[tile], bytes = config->row_bytes[tile];
        const bool fits = tile < AMX_TILES && rows <= AMX_TILE_ROWS && bytes <= AMX_TILE_ROW_BYTES;
        if ((rows || bytes) && !(rows && bytes && fits)) {
            return false;
        }
    }
    return true;
}

amx_fault amx_model_configure(amx_site site, const amx_tile_config *config) {
    const amx_fault fault = config_is_valid(config) ? AMX_FAULT_NONE : AMX_FAULT_BAD_CONFIG;
    issue(
        &(amx_event){.kind = AMX_EVENT_CONFIGURE, .site = site, .fault = fault, .address = config});
    if (!fault) {
        memset(state.tiles, 0, sizeof state.tiles);
        state.config = config->palette ? *config : (amx_tile_config){0};
    }
    return fault;
}

amx_fault amx_model_release(amx_site site) {
    issue(&(amx_event){.kind = AMX_EVENT_RELEASE, .site = site});
    state.config = (amx_tile_config){0};
    return AMX_FAULT_NONE;
}

/* ---- Tile instructions ---- */

static amx_fault naming_fault(int tile) {
    if (!state.config.palette) {
        return AMX_FAULT_NO_CONFIG;
    }
    const bool exists = tile >= 0 && tile < AMX_TILES && state.config.rows[tile];
    return exists ? AMX_FAULT_NONE : AMX_FAULT_EMPTY_TILE;
}

static amx_fault operand_fault(int tile) {
    const amx_fault fault = naming_fault(tile);
    return !fault && state.config.row_bytes[tile] % 4 ? AMX_FAULT_ROW_BYTES : fault;
}

amx_fault amx_model_zero(amx_site site, int tile) {
    const amx_fault fault = naming_fault(tile);
    issue(&(amx_event){.kind = AMX_EVENT_TILE_ZERO, .site = site, .fault = fault, .tile = tile});
    if (!fault && !amx_the_observer.skip_arithmetic) {
        memset(&state.tiles[tile], 0, sizeof state.tiles[tile]);
    }
    return fault;
}

/* In integers, since an address that an observer will refuse need not be a valid pointer. */
static void *row_address(const void *base, ptrdiff_t stride, size_t row) {
    return (void *)((uintptr_t)base + row * (size_t)stride); // NOLINT(performance-no-int-to-ptr)
}

static amx_event transfer_event(amx_event_kind kind, amx_site site, int tile, const void *base,
                                ptrdiff_t stride) {
    amx_event event = {.kind = kind, .site = site, .tile = tile, .address = base, .stride = stride};
    const size_t first = state.config.start_row;
    event.fault = operand_fault(tile);
    if (!event.fault && first >= state.config.rows[tile]) {
        event.fault = AMX_FAULT_START_ROW;
    }
    if (!event.fault) {
        event.address = row_address(base, stride, first);
        event.rows = state.config.rows[tile] - first;
        event.bytes = state.config.row_bytes[tile];
    }
    return event;
}

static void copy_row(void *to, const void *from, size_t bytes) {
    if (bytes == AMX_TILE_ROW_BYTES) { /* a constant size needs no call */
        memcpy(to, from, AMX_TILE_ROW_BYTES);
    } else {
        memcpy(to, from, bytes);
    }
}

/* The hardware zeroes a tile beyond its shape. That is left out here, because no instruction can
 * read there before the next LDTILECFG has zeroed it all. */
amx_fault amx_model_load(amx_site site, int tile, const void *base, ptrdiff_t stride,
                         bool streaming) {
    const size_t first = state.config.start_row;
    amx_event event = transfer_event(AMX_EVENT_TILE_LOAD, site, tile, base, stride);
    event.streaming = streaming;
    if (issue(&event)) {
        for (size_t row = first; row < first + event.rows; row++) {
            copy_row(state.tiles[tile].rows[row], row_address(base, stride, row), event.bytes);
        }
    }
    return event.fault;
}

amx_fault amx_model_store(amx_site site, int tile, void *base, ptrdiff_t stride) {
    const size_t first = state.config.start_row;
    const amx_event event = transfer_event(AMX_EVENT_TILE_STORE, site, tile, base, stride);
    if (issue(&event)) {
        for (size_t row = first; row < first + event.rows; row++) {
            copy_row(row_address(base, stride, row), state.tiles[tile].rows[row], event.bytes);
        }
    }
    return event.fault;
}

static amx_fault product_fault(int c, int a, int b) {
    if (c == a || c == b || a == b) {
        return AMX_FAULT_TILE_TWICE;
    }
    const int tiles[] = {c, a, b};
    for (size_t i = 0; i < 3; i++) {
        const amx_fault fault = operand_fault(tiles[i]);
        if (fault) {
            return fault;
        }
    }
    const amx_tile_config *config = &state.config;
    const bool match = config->rows[c] == config->rows[a] &&
                       config->row_bytes[c] == config->row_bytes[b] &&
                       config->row_bytes[a] == 4 * config->rows[b];
    return match ? AMX_FAULT_NONE : AMX_FAULT_SHAPES;
}

amx_fault amx_model_dot(amx_site site, amx_dot_type type, int c, int a, int b) {
    const amx_event event = {.kind = AMX_EVENT_TILE_DOT,
                             .site = site,
                             .fault = product_fault(c, a, b),
                             .tile = c,
                             .a = a,
                             .b = b,
                             .dot = type,
                             .rows = c >= 0 && c < AMX_TILES ? state.config.rows[c] : 0};
    if (issue(&event)) {
        amx_tile_product(type, &state.tiles[c], &state.tiles[a], &state.tiles[b],
                         state.config.rows[c], state.config.rows[b]);
    }
    return event.fault;
}
