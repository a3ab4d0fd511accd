/* Puts the model's faults into words. */
#include "checks.h"

static void explain_config(const amx_event *event) {
    const amx_tile_config *config = event->address;
    if (config->palette != 1) {
        findings_add(HAZARD_BAD_CONFIG, event->site, "the palette is %d; only 0 and 1 exist",
                     config->palette);
        return;
    }
    for (size_t i = 0; i < sizeof config->reserved; i++) {
        if (config->reserved[i]) {
            findings_add(HAZARD_BAD_CONFIG, event->site,
                         "reserved byte %zu is %d; clear all 64 bytes before filling them in",
                         offsetof(amx_tile_config, reserved) + i, config->reserved[i]);
            return;
        }
    }
    for (size_t tile = 0; tile < sizeof config->rows; tile++) {
        const int rows = config->rows[tile], bytes = config->row_bytes[tile];
        const char *rule = NULL;
        if (tile >= AMX_TILES && (rows || bytes)) {
            rule = "only tiles 0 to 7 exist";
        } else if (rows > AMX_TILE_ROWS || bytes > AMX_TILE_ROW_BYTES) {
            rule = "the most is 16 rows of 64 bytes";
        } else if ((rows == 0) != (bytes == 0)) {
            rule = "an unused tile has zero for both";
        }
        if (rule) {
            findings_add(HAZARD_BAD_CONFIG, event->site, "tile %zu has %d rows of %d bytes; %s",
                         tile, rows, bytes, rule);
            return;
        }
    }
}

static void explain_no_config(const fault_check *check, const amx_event *event) {
    if (check->released_at.file) {
        findings_add(HAZARD_NO_CONFIG, event->site,
                     "tile %d is used after the release at line %d, with no new configuration",
                     event->tile, check->released_at.line);
    } else {
        findings_add(HAZARD_NO_CONFIG, event->site,
                     "tile %d is used, but this thread has loaded no configuration; each thread "
                     "needs its own",
                     event->tile);
    }
}

static void explain_operand(const amx_tile_config *config, const amx_event *event) {
    const int tiles[] = {event->tile, event->a, event->b};
    for (size_t i = 0; i < (event->kind == AMX_EVENT_TILE_DOT ? 3U : 1U); i++) {
        const int tile = tiles[i];
        if (tile < 0 || tile >= AMX_TILES || !config->rows[tile]) {
            findings_add(HAZARD_BAD_CONFIG, event->site,
                         "tile %d is used, but the configuration gives it no rows", tile);
            return;
        }
        if (config->row_bytes[tile] % 4) {
            findings_add(HAZARD_BAD_CONFIG, event->site,
                         "tile %d has rows of %d bytes, which is not a multiple of 4", tile,
                         config->row_bytes[tile]);
            return;
        }
    }
}

static void explain_shapes(const amx_tile_config *config, const amx_event *event) {
    const int c = event->tile, a = event->a, b = event->b;
    if (config->rows[c] != config->rows[a]) {
        findings_add(HAZARD_SHAPES, event->site,
                     "M differs: C (tile %d) has %d rows, and A (tile %d) has %d", c,
                     config->rows[c], a, config->rows[a]);
    } else if (config->row_bytes[c] != config->row_bytes[b]) {
        findings_add(HAZARD_SHAPES, event->site,
                     "N differs: C (tile %d) has rows of %d bytes, and B (tile %d) of %d", c,
                     config->row_bytes[c], b, config->row_bytes[b]);
    } else {
        findings_add(HAZARD_SHAPES, event->site,
                     "K differs: A (tile %d) has rows of %d bytes, so B (tile %d) needs %d rows, "
                     "not %d",
                     a, config->row_bytes[a], b, config->row_bytes[a] / 4, config->rows[b]);
    }
}

static void explain(fault_check *check, const amx_event *event) {
    amx_tile_config config;
    amx_model_read_config(&config);
    switch (event->fault) {
    case AMX_FAULT_NONE:
        break;
    case AMX_FAULT_BAD_CONFIG:
        explain_config(event);
        check->explained = true;
        break;
    case AMX_FAULT_NO_CONFIG:
        if (!check->explained) {
            explain_no_config(check, event);
        }
        check->explained = true;
        break;
    case AMX_FAULT_EMPTY_TILE:
    case AMX_FAULT_ROW_BYTES:
        explain_operand(&config, event);
        break;
    case AMX_FAULT_START_ROW:
        findings_add(HAZARD_BAD_CONFIG, event->site, "start_row is %d, but tile %d has %d rows",
                     config.start_row, event->tile, config.rows[event->tile]);
        break;
    case AMX_FAULT_TILE_TWICE:
        findings_add(HAZARD_TILE_TWICE, event->site,
                     "a product needs three different tiles, but C is %d, A is %d and B is %d",
                     event->tile, event->a, event->b);
        break;
    case AMX_FAULT_SHAPES:
        explain_shapes(&config, event);
        break;
    }
}

void faults_see(fault_check *check, const amx_event *event) {
    if (event->fault) {
        explain(check, event);
    } else if (event->kind == AMX_EVENT_CONFIGURE || event->kind == AMX_EVENT_RELEASE) {
        check->explained = false;
        if (event_releases(event)) {
            check->released_at = event->site;
        }
    }
}
