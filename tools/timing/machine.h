/* A machine, as the timing model sees it. parameters.def lists the numbers, which are plain fields:
 * a what-if changes them in a copy. See docs/timing-model.md. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    char name[64];
    char description[256];
#define PARAMETER(name, ...) double name;
#include "tools/timing/parameters.def"
#undef PARAMETER
} timing_machine;

/* Why a call failed: one line, fit to show to the user. */
typedef struct {
    char message[512];
} timing_fault;

/* Takes a built-in machine's name, or the path of a file. */
bool timing_machine_load(const char *name_or_path, timing_machine *out, timing_fault *why);
bool timing_machine_parse(const char *json, size_t length, timing_machine *out, timing_fault *why);
/* Whether every number is in its range, and they fit together. */
bool timing_machine_check(const timing_machine *machine, timing_fault *why);
/* The text of a machine file, which the caller frees; NULL without memory. */
char *timing_machine_json(const timing_machine *machine);

/* Every parameter at its usual value, and NaN where it has none. */
timing_machine timing_machine_usual(void);

/* How near the other active cores can bring memory to its limit, from 0 to 1. */
double timing_memory_load(const timing_machine *machine, int active_cores);

/* The built-in machines' names in turn; NULL past the last. */
const char *timing_machine_name(size_t index);

typedef enum {
    TIMING_PUBLISHED, /* from a manual, a data sheet or a direct measurement */
    TIMING_ASSUMED,   /* a judgement, which no published point sets */
    TIMING_FITTED,    /* chosen to match published points */
    TIMING_WHAT_IF,   /* describes hardware that does not exist */
} timing_origin;

typedef struct {
    const char *name;
    size_t offset;
    double usual; /* where a file does not give it; NaN if a file must */
    double lowest, highest;
    timing_origin origin;
    const char *summary;
} timing_parameter;

/* The parameters in turn, or by name; NULL if there is none. */
const timing_parameter *timing_parameter_at(size_t index);
const timing_parameter *timing_parameter_named(const char *name);
double timing_parameter_get(const timing_machine *machine, const timing_parameter *parameter);
void timing_parameter_set(timing_machine *machine, const timing_parameter *parameter, double value);
/* Multiplies a parameter, and keeps it within its range. */
void timing_parameter_scale(timing_machine *machine, const timing_parameter *parameter,
                            double factor);
