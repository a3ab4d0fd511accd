/* Patterns that are right but slow, judged by a rough clock of issue intervals. */
#include "checks.h"

/* Sapphire Rapids and later. */
enum {
    LINE_BYTES = 64,
    L1_SETS = 64,
    L1_WAYS = 12,
    PRODUCT_CYCLES = 16,
    LOAD_CYCLES = 8,
    STORE_CYCLES = 16,
    CONFIG_CYCLES = 204,
    STORE_VISIBLE_CYCLES = 37,
    /* Reconfiguring is worth a warning once it takes a twentieth of the time. */
    CONFIG_SHARE = 20,
};

_Static_assert((int)RECENT_STORES >= (int)STORE_VISIBLE_CYCLES, "a store takes a cycle or more");

static void advance(unit_clocks *now, const amx_event *event) {
    switch (event->kind) {
    case AMX_EVENT_CONFIGURE:
    case AMX_EVENT_BARRIER: /* takes longer still, and like LDTILECFG outlasts any store */
        now->matrix += CONFIG_CYCLES;
        now->memory += CONFIG_CYCLES;
        now->vector += CONFIG_CYCLES;
        break;
    case AMX_EVENT_TILE_DOT:
        now->matrix += PRODUCT_CYCLES;
        break;
    case AMX_EVENT_TILE_LOAD:
        now->memory += LOAD_CYCLES;
        break;
    case AMX_EVENT_TILE_STORE:
        now->memory += STORE_CYCLES;
        break;
    case AMX_EVENT_VECTOR_STORE:
        now->memory += 1;
        break;
    case AMX_EVENT_VECTOR_LOAD:
    case AMX_EVENT_PREFETCH:
        now->memory += 0.5;
        break;
    case AMX_EVENT_VECTOR: /* beside products, only logic still has two ports */
        now->vector += event->count * (event->vector == AMX_VECTOR_LOGIC ? 0.5 : 1);
        break;
    default:
        break;
    }
}

static double larger(double a, double b) { return a > b ? a : b; }

static double cycles_since(const unit_clocks *then, const unit_clocks *now) {
    return larger(now->matrix - then->matrix,
                  larger(now->memory - then->memory, now->vector - then->vector));
}

static void check_alignment(const amx_event *event) {
    const footprint access = event_footprint(event);
    size_t split = 0;
    for (size_t row = 0; row < access.rows; row++) {
        split += row_start(&access, row) % LINE_BYTES + access.bytes > LINE_BYTES;
    }
    if (split) {
        findings_add(HAZARD_MISALIGNED, event->site,
                     "%zu of the %zu rows of a %s of tile %d cross a cache line: the address is "
                     "%zu past a multiple of 64, and the stride is %td",
                     split, access.rows, transfer_name(event), event->tile,
                     access.first % LINE_BYTES, access.stride);
    }
}

/* A stride that is a multiple of 512 bytes can reach an eighth of the sets, or fewer. */
static void check_stride(const amx_event *event) {
    const size_t stride = event->stride < 0 ? -(size_t)event->stride : (size_t)event->stride;
    if (stride == 0 || stride % LINE_BYTES) {
        return;
    }
    size_t sets = L1_SETS;
    for (size_t lines = stride / LINE_BYTES; lines % 2 == 0 && sets > 1; lines /= 2) {
        sets /= 2;
    }
    if (sets < event->rows) {
        findings_add(HAZARD_L1_STRIDE, event->site,
                     "a stride of %zu bytes puts the %zu rows of tile %d in %zu of L1's %d sets of "
                     "%d ways; pack the tile, or add 64 to the stride",
                     stride, event->rows, event->tile, sets, L1_SETS, L1_WAYS);
    }
}

static bool footprints_overlap(const footprint *a, const footprint *b) {
    for (size_t i = 0; i < a->rows; i++) {
        for (size_t j = 0; j < b->rows; j++) {
            if (ranges_overlap(row_start(a, i), a->bytes, row_start(b, j), b->bytes)) {
                return true;
            }
        }
    }
    return false;
}

static void check_recent_stores(const slow_check *check, const amx_event *event) {
    const footprint read = event_footprint(event);
    for (size_t age = 1; age <= check->store_count && age <= RECENT_STORES; age++) {
        const recent_store *store = &check->stores[(check->store_count - age) % RECENT_STORES];
        const double cycles = cycles_since(&store->at, &check->now);
        if (cycles >= STORE_VISIBLE_CYCLES) {
            return;
        }
        if (footprints_overlap(&store->written, &read)) {
            const char *file = store->site.file, *slash = strrchr(file, '/');
            const bool here = strcmp(file, event->site.file) == 0;
            findings_add(
                HAZARD_STORE_TO_LOAD, event->site,
                "tile %d loads bytes that line %d%s%s stored about %.0f cycles before; put "
                "other work between them, or alternate two buffers",
                event->tile, store->site.line, here ? "" : " of ",
                here    ? ""
                : slash ? slash + 1
                        : file,
                cycles);
            return;
        }
    }
}

static void check_config(slow_check *check, const amx_event *event) {
    unit_clocks *oldest = &check->configs[check->config_count % RECENT_CONFIGS];
    const double cycles = cycles_since(oldest, &check->now) / RECENT_CONFIGS;
    if (check->config_count >= RECENT_CONFIGS && cycles < CONFIG_SHARE * CONFIG_CYCLES) {
        findings_add(HAZARD_CONFIG_IN_LOOP, event->site,
                     "the tiles are configured about every %.0f cycles, which takes %.0f%% of the "
                     "time; configure once, outside the loop",
                     cycles, 100 * CONFIG_CYCLES / cycles);
    }
    *oldest = check->now;
    check->config_count++;
}

void slow_see(slow_check *check, const amx_event *event) {
    if (event_releases(event)) {
        check->config_count = 0;
    } else if (event->kind == AMX_EVENT_CONFIGURE) {
        check_config(check, event);
    } else if (event->kind == AMX_EVENT_TILE_LOAD) {
        check_alignment(event);
        check_stride(event);
        check_recent_stores(check, event);
    } else if (event->kind == AMX_EVENT_TILE_STORE) {
        check_alignment(event);
    }
    advance(&check->now, event);
    if (event->kind == AMX_EVENT_TILE_STORE || event->kind == AMX_EVENT_VECTOR_STORE) {
        check->stores[check->store_count++ % RECENT_STORES] =
            (recent_store){event_footprint(event), event->site, check->now};
    }
}
