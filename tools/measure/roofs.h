/* The limits of the current team: the peak of each compute type, the memory bandwidth, and the
 * cost of a parallel region. They drift, so each problem has its own window of samples. */
#pragma once

#include "tools/machine/host.h"
#include "tools/machine/nominal.h"
#include "tools/measure/peak.h"

typedef enum { UNIT_BF16, UNIT_INT8, UNIT_KINDS } unit_kind;

/* "bf16" or "int8". */
const char *unit_name(unit_kind kind);

/* One peak loop, as it ran when the roofs were found. */
typedef struct {
    const amx_peak_loop *loop;
    size_t iterations;
    peak_sample best;
    nominal_rate nominal;
} peak_trial;

/* Rates are operations a second, on all the cores. */
typedef struct {
    const char *instruction; /* NULL if the engine has no loop for this type */
    double rate, nominal_rate, clock_ghz;
    bool nominal_assumed, contended;
} unit_roof;

typedef struct {
    unit_roof unit[UNIT_KINDS];
    double bandwidth; /* bytes a second */
    double region_seconds;
} roof_reading;

/* All NaN. */
roof_reading roofs_unknown(void);

typedef struct roofs roofs;

/* Picks the fastest loops. `minimal` runs all the same code, too briefly to mean anything. */
roofs *roofs_find(host *machine, const amx_engine *engine, bool minimal);
void roofs_destroy(roofs *limits);

/* The memory that roofs_find takes. */
size_t roofs_bytes(int threads, bool minimal);

/* The loops that were tried, in turn; NULL past the last. */
const peak_trial *roofs_trial_at(const roofs *limits, unit_kind kind, size_t index);

/* What a window samples. All else keeps the value that roofs_find gave it. */
typedef struct {
    bool unit[UNIT_KINDS];
    bool bandwidth;
} roof_watch;

void roofs_open_window(roofs *limits, roof_watch watch);
void roofs_sample(roofs *limits);
roof_reading roofs_read(const roofs *limits);

/* The team's reading, with the peaks that its first thread reaches while the others idle. */
roof_reading roofs_of_one_thread(const roofs *limits, roof_reading of_team);

/* How fast the team reads this many bytes again and again, in bytes a second. */
double roofs_cache_bandwidth(const roofs *limits, size_t bytes);

/* The roof that one window's samples give. `best_rate` is the best of the whole run. */
unit_roof roof_from_samples(const peak_trial *trial, const peak_sample *samples, size_t count,
                            int cores, double nominal_ghz, double best_rate);
