/* Compares a provider's outputs with a reference. */
#include "llm_tasks/pattern.h"

#include <math.h>
#include <stdio.h>

/* In standard deviations of the error that the format allows: the limit for one element, and that
 * for the root mean square of a long run, which finds a small fault in many elements. */
static const double ELEMENT_LIMIT = 8, RUN_LIMIT = 2;

enum { TILE_COLUMNS = 16 };

typedef struct {
    const llm_expected *expected;
    llm_output output;
    llm_verdict *verdict;
    /* One row, or one sum of rows, and the variance of its last rounding. */
    double *found, *rounding;
} checker;

static double element(const checker *c, size_t row, size_t column) {
    size_t at = row * c->output.columns + column;
    return c->expected->integer ? (double)((const int32_t *)c->output.data)[at]
                                : (double)((const float *)c->output.data)[at];
}

/* Marks the verdict wrong. True the first time, when the caller writes the note. */
static bool first_fault(llm_verdict *verdict) {
    bool first = verdict->right;
    verdict->right = false;
    return first;
}

static bool check_finite(const checker *c) {
    for (size_t row = 0; row < c->output.rows; row++) {
        for (size_t column = 0; column < c->output.columns; column++) {
            if (isfinite(element(c, row, column))) {
                continue;
            }
            if (first_fault(c->verdict)) {
                snprintf(c->verdict->note, sizeof c->verdict->note, "%s, row %zu, column %zu: %g",
                         c->expected->name, row, column, element(c, row, column));
            }
            c->verdict->error = INFINITY;
            return false;
        }
    }
    return true;
}

static void gather(const checker *c, size_t first, size_t end, bool checksum) {
    memset(c->found, 0, c->output.columns * sizeof *c->found);
    memset(c->rounding, 0, c->output.columns * sizeof *c->rounding);
    for (size_t row = first; row < end; row++) {
        double sign = checksum ? llm_checksum_sign(row) : 1;
        for (size_t column = 0; column < c->output.columns; column++) {
            double value = element(c, row, column);
            c->found[column] += sign * value;
            c->rounding[column] += c->expected->rounded ? exact_bf16_variance(value) : 0;
        }
    }
}

/* What errors and tolerances are relative to. */
static double root_mean_square(const exact_matrix *x) {
    size_t count = x->rows * x->columns;
    double squares = 0;
    for (size_t i = 0; i < count; i++) {
        squares += x->value[i] * x->value[i];
    }
    return squares > 0 ? sqrt(squares / (double)count) : 1;
}

/* Checks columns `first` to `end` of a row, each alone and then together. */
static void compare(const checker *c, const exact_matrix *x, size_t row, size_t first, size_t end,
                    double size, const char *place) {
    llm_verdict *verdict = c->verdict;
    const double *wanted = x->value + row * x->columns;
    double deviations = 0, count = (double)(end - first);
    for (size_t column = first; column < end; column++) {
        double variance = x->variance[row * x->columns + column] + c->rounding[column];
        double error = fabs(c->found[column] - wanted[column]);
        double allowed = ELEMENT_LIMIT * sqrt(variance);
        verdict->error = fmax(verdict->error, error / size);
        verdict->tolerance = fmax(verdict->tolerance, allowed / size);
        deviations += variance > 0 ? error * error / variance : 0;
        if (error > allowed && first_fault(verdict)) {
            snprintf(verdict->note, sizeof verdict->note,
                     "%s, %s, column %zu: %.10g, expected %.10g within %.3g", c->expected->name,
                     place, column, c->found[column], wanted[column], allowed);
        }
    }
    /* The mean of few errors is less certain: for one, this is no stricter than the above. */
    double limit = RUN_LIMIT + ELEMENT_LIMIT / sqrt(count), spread = sqrt(deviations / count);
    if (spread > limit && first_fault(verdict)) {
        snprintf(verdict->note, sizeof verdict->note,
                 "%s, %s, columns %zu to %zu: %.1f times the error that rounding explains; the "
                 "first is %.6g, expected %.6g",
                 c->expected->name, place, first, end - 1, spread, c->found[first], wanted[first]);
    }
}

static void check_rows(const checker *c, const exact_matrix *x, bool checksums) {
    double size = root_mean_square(x);
    for (size_t i = 0; i < x->rows; i++) {
        size_t span = checksums ? c->expected->span : 1;
        size_t first = checksums ? i * span : exact_origin(x, i);
        size_t end = first + span < c->output.rows ? first + span : c->output.rows;
        char place[72];
        if (checksums) {
            snprintf(place, sizeof place, "checksum of rows %zu to %zu", first, end - 1);
        } else {
            snprintf(place, sizeof place, "row %zu", first);
        }
        gather(c, first, end, checksums);
        compare(c, x, i, 0, x->columns, size, place);
        for (size_t column = 0; column + TILE_COLUMNS <= x->columns; column += TILE_COLUMNS) {
            compare(c, x, i, column, column + TILE_COLUMNS, size, place);
        }
    }
}

static void add_pattern(const checker *c, llm_arena *arena) {
    const exact_matrix *x = &c->expected->sampled;
    bool *bad = llm_arena_take(arena, x->rows * x->columns * sizeof *bad);
    if (!bad) {
        return;
    }
    for (size_t row = 0; row < x->rows; row++) {
        gather(c, exact_origin(x, row), exact_origin(x, row) + 1, false);
        for (size_t column = 0, at = row * x->columns; column < x->columns; column++, at++) {
            double allowed = ELEMENT_LIMIT * sqrt(x->variance[at] + c->rounding[column]);
            bad[at] =
                !isfinite(c->found[column]) || fabs(c->found[column] - x->value[at]) > allowed;
        }
    }
    char phrase[224];
    llm_name_pattern(&(llm_faults){c->expected, &c->output, bad}, phrase, sizeof phrase);
    size_t used = strlen(c->verdict->note);
    snprintf(c->verdict->note + used, sizeof c->verdict->note - used, "%s%s",
             *phrase ? "; wrong in " : "", phrase);
}

llm_status llm_verify(const llm_reference *reference, const llm_provider *provider, void *prepared,
                      llm_verdict *verdict) {
    *verdict = (llm_verdict){.right = true};
    llm_arena arena = {0};
    for (size_t index = 0; index < reference->count; index++) {
        const llm_expected *expected = &reference->outputs[index];
        size_t columns = expected->sampled.columns,
               bytes = expected->rows * columns * sizeof(float);
        checker c = {expected, {NULL, expected->rows, columns}, verdict, NULL, NULL};
        c.output.data = llm_arena_take(&arena, bytes);
        c.found = llm_arena_take(&arena, columns * sizeof *c.found);
        c.rounding = llm_arena_take(&arena, columns * sizeof *c.rounding);
        if (arena.failed) {
            llm_arena_release(&arena);
            verdict->right = false;
            return LLM_FAILED;
        }
        /* NaNs, so that what the provider leaves unwritten cannot be another's right answer. */
        memset(c.output.data, 0xff, bytes);
        provider->read(prepared, index, &c.output);
        const bool was_right = verdict->right;
        if (check_finite(&c)) {
            check_rows(&c, &expected->sampled, false);
            check_rows(&c, &expected->checksums, true);
        }
        if (was_right && !verdict->right) {
            add_pattern(&c, &arena);
        }
        llm_arena_release(&arena);
    }
    return LLM_OK;
}
