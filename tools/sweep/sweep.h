/* What the parts of `sweep` share. docs/sweeps.md describes the command. */
#pragma once

#include "tools/cli/commands.h"

typedef enum {
    ENTRY_ELSEWHERE, /* in another shard, or a repeat of an earlier case */
    ENTRY_TO_RUN,
    ENTRY_FINISHED,
    ENTRY_FAILED,
} entry_state;

/* All that is kept for one case, so that memory hardly grows with the grid. */
typedef struct {
    uint64_t id;
    uint32_t latest; /* the number of its latest record in the file, from 1; or 0 */
    entry_state state;
} ledger_entry;

typedef struct {
    session *now;
    char *const *typed; /* the command line, before a grid file was read into it */
    label name;         /* of the preset or grid file, or else "sweep" */
    grid all;
    long shard, shards; /* the first is less than the second, which is 1 without --shard */
    text path;

    ledger_entry *entries; /* for each case of the grid, in its order */
    ledger_entry **by_id;
    record *identity; /* the build, the hardware and the settings */
    bool has_context; /* in the file */
} sweep;

/* presets.c */
const char *sweep_preset_at(size_t index);
/* For --provider. Says so if OpenVINO is not among them. */
const char *sweep_study_providers(void);
/* The jobs of the preset, or else of the flags. */
bool sweep_jobs(session *now, grid *all, fault *why);
/* Adds what the preset knows of a row. */
void sweep_annotate(const session *now, record *row);

/* shard.c */
bool shard_parse(sweep *self, fault *why);
/* Marks this shard's cases ENTRY_TO_RUN. */
void shard_choose(sweep *self);

/* A claim on the sockets that a sweep runs on, by which other sweeps on the node know of it. */
typedef struct {
    int file;
    hwloc_bitmap_t sockets;
    bool warned;
} socket_claim;

socket_claim socket_claim_open(const sweep *self);
/* Whether another sweep has one of the sockets now. Warns, the first time. */
bool socket_claim_shared(socket_claim *claim);
void socket_claim_close(socket_claim *claim);

/* ledger.c */
void ledger_open(sweep *self);
void ledger_close(sweep *self);
/* Learns from the file which cases have run. Refuses a file that this run must not add to. */
bool ledger_read(sweep *self, fault *why);
/* Gives `take` the file's sweep contexts and the latest row of each case, to keep. */
bool ledger_replay(sweep *self, void (*take)(void *context, record *item), void *context,
                   fault *why);
size_t ledger_count(const sweep *self, entry_state state);
bool ledger_wants(const sweep *self, size_t index);
label ledger_id(const ledger_entry *entry);

/* plan.c */
bool sweep_dry_run(sweep *self, fault *why);

/* summary.c */
/* Shows the results, the success rates and the failures. */
bool sweep_finish(sweep *self, fault *why);
/* The command line as it was typed, with one more flag unless that is FLAG_COUNT or is there. */
text sweep_command_line(const sweep *self, flag more);
