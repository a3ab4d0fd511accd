/* Choosing which stretches of a long stream to time. The stream is cut into slices; those that are
 * alike take about as long for each unit of effort, so a few of each kind stand for the rest. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* The slices that fill L2 as the stream would, and those that are then timed in a row. */
enum { SAMPLE_WARMING = 20, SAMPLE_WINDOW = 24 };

typedef enum {
    SLICE_SKIPPED,
    SLICE_WARMING,  /* goes through the caches */
    SLICE_STARTING, /* fills the pipeline */
    SLICE_TIMED,
} slice_role;

typedef struct {
    size_t events;
    unsigned phase;
    uint64_t likeness;
    double effort;

    slice_role role;
    double weight; /* how many times a timed slice counts */
} slice;

/* Gives each slice its role and weight. Some of every kind are timed, and about `enough` in all. */
void sample_choose(slice *slices, size_t count, size_t enough);
