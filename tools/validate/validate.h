/* Rebuilds published experiments as event streams, and predicts them. See docs/timing-model.md. */
#pragma once

#include "tools/report/record.h"
#include "tools/report/text.h"
#include "tools/timing/machine.h"

/* One `validation` record a row: the row's columns (`value` is null where it is empty), `source`,
 * `predicted` in the unit of its `metric`, `error` (predicted / value - 1), `gemm` (whether it is a
 * GEMM, not an instruction loop), `status` (`ok` or `unsupported`) and `note` (why not). */
typedef struct {
    record **rows;
    size_t count;
    size_t unsupported; /* rows that have no prediction */
} validation;

/* Adds the rows of a CSV file to `out`, which starts as {0}; with a NULL path, the published rows
 * that ship with the project. `machine` replaces the one that each row names, unless it is NULL.
 * Fails only for a file that cannot be read as such a table. */
bool validate_file(const char *path, const timing_machine *machine, validation *out, fault *why);
void validation_free(validation *in);

/* Of the sizes of the errors, as fractions. */
typedef struct {
    size_t rows; /* with both a value and a prediction */
    double median, ninth_decile, worst;
    double within_15; /* the share of rows within 15% */
} validation_error;

/* Over one experiment's rows; with NULL, over all the GEMM rows. */
validation_error validation_summary(const validation *in, const char *experiment);

/* The summary of the shipped GEMM rows, at no cost. A test recomputes it. */
validation_error validation_shipped(void);
