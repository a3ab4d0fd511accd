/* The hazard checker: watches code run on the tile model, and names the line and the cause of what
 * real tiles would answer with a bare signal, a wrong result or lost time. See docs/hazards.md. */
#pragma once

#include <amx/model.h>

typedef enum {
    /* Faults. */
    HAZARD_NO_CONFIG,
    HAZARD_BAD_CONFIG, /* refused by LDTILECFG, or by the first instruction that relies on it */
    HAZARD_SHAPES,
    HAZARD_TILE_TWICE,
    HAZARD_OUT_OF_BOUNDS,
    /* Silent errors. */
    HAZARD_UNSET_TILE,
    HAZARD_LOST_TO_CONFIG,
    HAZARD_NEVER_STORED,
    HAZARD_PADDING,
    /* Slow patterns. */
    HAZARD_MISALIGNED,
    HAZARD_L1_STRIDE,
    HAZARD_STORE_TO_LOAD,
    HAZARD_CONFIG_IN_LOOP,
    HAZARD_KINDS,
} hazard_kind;

/* All that happened of one kind on one source line. */
typedef struct {
    hazard_kind kind;
    bool is_error; /* else a warning: slow, but right */
    amx_site site;
    char cause[256];  /* of the first occurrence, with its numbers */
    const char *cost; /* of a warning; NULL for an error */
    size_t count;
} hazard_finding;

typedef struct {
    hazard_finding *findings; /* errors first, then by file and line */
    size_t count;
    size_t errors;    /* how many of the findings are errors */
    size_t tile_work; /* tile instructions seen: 0 means that nothing ran on the model */
    bool incomplete;  /* memory ran out, so findings may be missing */
} hazard_report;

/* A short name, such as "never-stored". */
const char *hazard_name(hazard_kind kind);

/* Becomes the model's observer, for every thread. Call both while no thread runs the model.
 * A load or store out of bounds is reported and not carried out. */
void hazards_start(void);
hazard_report hazards_stop(void);

void hazard_report_free(hazard_report *report);
