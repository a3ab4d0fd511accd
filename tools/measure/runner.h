/* Runs jobs: makes the data, checks every case, times those that are right, and reports them. */
#pragma once

#include "tools/measure/job.h"
#include "tools/measure/rounds.h"

typedef enum {
    RUN_TIMED,
    RUN_CHECKED,   /* each case runs once, alone */
    RUN_REHEARSED, /* the timed path at its shortest, with the figures thrown away */
    RUN_PROFILED,  /* each case makes `iterations` calls, alone, and no roof is measured */
} run_mode;

/* Any of these may be NULL. */
typedef struct {
    /* Around a case's set-up, first run and check. */
    void (*before_check)(void *context, const outcome *result);
    void (*after_check)(void *context, outcome *result);
    /* A job's outcomes, stage by stage and rival by rival, while its team is still the current.
     * They, and the job that they point to, last only for the call. */
    void (*report)(void *context, const outcome *results, size_t count);
    void (*progress)(void *context, double done, const char *step);
    /* False stops the run before the next job. */
    bool (*proceed)(void *context, const job *next);
    void *context;
} run_hooks;

typedef struct {
    host *machine;
    const amx_engine *engine; /* within the cap, with no kernel named */
    amx_isa isa;              /* the cap */
    amx_tuning *tuning;       /* or NULL */
    run_mode mode;
    bool guard_pages, keeps_benchdnn;
    bool against_model; /* the native provider's AMX cases run on the tile model too */
    double seconds;     /* for each case */
    size_t iterations;
    counters *counters; /* counts each case after its rounds; may be NULL */
    uint64_t seed;
    double (*now)(void);
    run_hooks hooks;

    /* The runner's own. */
    roofs *limits;
    double sampled_at;
    double done, share; /* of the whole run: finished, and in the rounds now under way */
    label step;
} runner;

/* Moves to a team of this size, and finds its roofs if the mode has any. */
void runner_use_threads(runner *run, int threads);

/* The least memory in which the job can run: with one rival at a time. */
double runner_bytes(const runner *run, const job *work);

/* A guess at the seconds that a timed job takes, without its sums; else in no particular unit. */
double runner_effort(const runner *run, const roof_reading *limits, const job *work);

/* The roofs are sampled from the one to the other, which gives them to all these cases. */
void runner_open_window(runner *run, const job *work);
void runner_close_window(runner *run, outcome *results, size_t count);

/* A block's tasks are measured only once if their jobs come just before the block's. */
void runner_run(runner *run, const job *jobs, size_t count);

void runner_close(runner *run);
