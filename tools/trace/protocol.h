/* What the host asks of the program in the guest, and the notes that this leaves in the record.
 * Both come from one build, so they pass these structs as they are. */
#pragma once

#include "tools/measure/job.h"

/* Has no pointers, and zeros in all its gaps, since its bytes are the key to the cache. */
typedef struct {
    llm_model model;
    llm_problem problem;
    char format[32], provider[32], kernel[64];
    struct {
        char name[32];
        long value;
    } params[MOST_PARAMS + 1];
    size_t param_count;
    llm_layer layer;
    int threads;
    int thread; /* the one whose share runs. It comes last: see same_case in guest.c */
} trace_request;

/* The guest prints this when a record is whole. */
enum { TRACE_DONE = '\n' };

/* In the order in which they come. */
typedef enum {
    NOTE_BUFFER, /* each that the allocator has lent */
    NOTE_COLD,   /* each of the provider's cold regions */
    NOTE_RUN,    /* between the provider's `refresh` and its `run` */
    NOTE_OUTCOME,
    /* Among the instructions. */
    NOTE_FORK,
    NOTE_BARRIER,
    NOTE_JOIN,
    NOTE_OTHER,
} trace_note_kind;

typedef struct {
    uint64_t kind, address, bytes;
} trace_note;

typedef struct {
    trace_note head;
    llm_status status;
    int ways;
    char impl[256], kernel[64], note[256];
} trace_outcome;
