/* Follows each tile from the instruction that writes it to those that read it. */
#include "checks.h"

static void read_tile(dataflow_check *check, int tile, const amx_event *event) {
    tile_flow *flow = &check->tiles[tile];
    if (flow->holds == TILE_UNSET) {
        findings_add(HAZARD_UNSET_TILE, event->site,
                     "tile %d is read, but was neither loaded nor zeroed since the configuration",
                     tile);
    } else if (flow->holds == TILE_WIPED) {
        findings_add(HAZARD_LOST_TO_CONFIG, flow->site,
                     "LDTILECFG zeroes tile %d between its load and its use at line %d", tile,
                     event->site.line);
    }
    flow->holds = TILE_SET;
}

static void overwrite_tile(dataflow_check *check, int tile, const amx_event *event) {
    tile_flow *flow = &check->tiles[tile];
    const char *how = event_releases(event)                ? "released"
                      : event->kind == AMX_EVENT_TILE_ZERO ? "zeroed"
                                                           : "loaded";
    if (flow->holds == TILE_RESULT) {
        findings_add(HAZARD_NEVER_STORED, flow->site,
                     "the sums in tile %d are never stored: it is %s at line %d", tile, how,
                     event->site.line);
    }
    *flow = (tile_flow){event->kind == AMX_EVENT_TILE_LOAD ? TILE_LOADED : TILE_SET, event->site};
}

static void configure_tile(dataflow_check *check, int tile, const amx_event *event) {
    tile_flow *flow = &check->tiles[tile];
    if (flow->holds == TILE_RESULT) {
        findings_add(HAZARD_LOST_TO_CONFIG, event->site,
                     "LDTILECFG zeroes tile %d, whose sums from line %d are not yet stored", tile,
                     flow->site.line);
        flow->holds = TILE_SET; /* a later read is the same mistake */
    } else if (flow->holds == TILE_LOADED) {
        *flow = (tile_flow){TILE_WIPED, event->site};
    } else if (flow->holds == TILE_SET) {
        flow->holds = TILE_UNSET;
    }
}

static void follow(dataflow_check *check, const amx_event *event) {
    if (event_releases(event)) {
        for (int tile = 0; tile < AMX_TILES; tile++) {
            overwrite_tile(check, tile, event);
        }
        *check = (dataflow_check){0};
    } else if (event->kind == AMX_EVENT_CONFIGURE) {
        for (int tile = 0; tile < AMX_TILES; tile++) {
            configure_tile(check, tile, event);
        }
    } else if (event->kind == AMX_EVENT_TILE_ZERO || event->kind == AMX_EVENT_TILE_LOAD) {
        overwrite_tile(check, event->tile, event);
    } else if (event->kind == AMX_EVENT_TILE_STORE) {
        read_tile(check, event->tile, event);
    } else if (event->kind == AMX_EVENT_TILE_DOT) {
        read_tile(check, event->tile, event);
        read_tile(check, event->a, event);
        read_tile(check, event->b, event);
        check->tiles[event->tile] = (tile_flow){TILE_RESULT, event->site};
    }
}

void dataflow_see(dataflow_check *check, const amx_event *event) {
    if (event->fault) {
        *check = (dataflow_check){.derailed = true};
    } else if (!check->derailed) {
        follow(check, event);
    } else if (event->kind == AMX_EVENT_CONFIGURE || event->kind == AMX_EVENT_RELEASE) {
        check->derailed = false;
    }
}

void dataflow_finish(dataflow_check *check) {
    for (int tile = 0; tile < AMX_TILES; tile++) {
        if (check->tiles[tile].holds == TILE_RESULT) {
            findings_add(HAZARD_NEVER_STORED, check->tiles[tile].site,
                         "the sums in tile %d are never stored: they are still there at the end",
                         tile);
        }
    }
}
