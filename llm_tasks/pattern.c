#include "llm_tasks/pattern.h"

#include <math.h>
#include <stdio.h>

enum { TILE = 16, WIDEST_BLOCK = 64, MOST_TRIED = 48, FEWEST_TRIED = 3 };

typedef struct {
    size_t sample, row, column;
} place;

/* The bad elements: their bounds, and a few of them, evenly spread. */
typedef struct {
    size_t count, checked, unwritten;
    size_t first_row, last_row, first_column, last_column;
    unsigned tiles; /* a bit for each place in a block of 2 x 2 tiles */
    place tried[MOST_TRIED];
    size_t tried_count;
    double size; /* of a typical expected value */
} spread;

static double value_at(const llm_faults *f, size_t index) {
    return f->expected->integer ? (double)((const int32_t *)f->output->data)[index]
                                : (double)((const float *)f->output->data)[index];
}

static double found_at(const llm_faults *f, place at) {
    return value_at(f, at.row * f->output->columns + at.column);
}

static double wanted_at(const llm_faults *f, place at) {
    return f->expected->sampled.value[at.sample * f->output->columns + at.column];
}

static place place_of(const llm_faults *f, size_t index) {
    const size_t sample = index / f->output->columns;
    return (place){sample, exact_origin(&f->expected->sampled, sample), index % f->output->columns};
}

static size_t least(size_t a, size_t b) { return a < b ? a : b; }
static size_t most(size_t a, size_t b) { return a > b ? a : b; }

static spread survey(const llm_faults *f) {
    spread s = {.checked = f->expected->sampled.rows * f->output->columns,
                .first_row = SIZE_MAX,
                .first_column = SIZE_MAX};
    for (size_t i = 0; i < s.checked; i++) {
        const place at = place_of(f, i);
        s.size += wanted_at(f, at) * wanted_at(f, at) / (double)s.checked;
        if (f->bad[i]) {
            s.count++;
            /* Outputs start as bytes of all ones. */
            s.unwritten +=
                f->expected->integer ? found_at(f, at) == -1 : isnan(found_at(f, at)) != 0;
            s.first_row = least(s.first_row, at.row);
            s.last_row = most(s.last_row, at.row);
            s.first_column = least(s.first_column, at.column);
            s.last_column = most(s.last_column, at.column);
            s.tiles |= 1U << (at.row / TILE % 2 * 2 + at.column / TILE % 2);
        }
    }
    s.size = sqrt(s.size);
    for (size_t i = 0, seen = 0; i < s.checked && s.tried_count < MOST_TRIED; i++) {
        if (f->bad[i] && seen++ * MOST_TRIED >= s.tried_count * s.count) {
            s.tried[s.tried_count++] = place_of(f, i);
        }
    }
    return s;
}

/* Far looser than the check, and far tighter than chance. */
static bool agree(const spread *s, double a, double b) {
    return fabs(a - b) <= 0.02 * (s->size + fabs(b));
}

/* ---- What was computed instead ---- */

typedef enum { KN, NK, VNNI, LAYOUTS } layout;

static const char *const layout_names[LAYOUTS] = {"K x N", "N x K", "VNNI"};

/* A GEMM that went wrong in one way. */
typedef struct {
    layout stored, read; /* B's */
    size_t first_k, end_k;
    bool a_transposed, a_signed;
} mistake;

static size_t index_in(layout how, const amx_plain_weights *b, size_t k, size_t n) {
    const size_t v = b->format == AMX_FORMAT_S8 ? 4 : 2;
    return how == KN ? k * b->n + n : how == NK ? n * b->k + k : (k / v * b->n + n) * v + k % v;
}

static double weight_at(layout how, const amx_plain_weights *b, size_t index) {
    const size_t v = b->format == AMX_FORMAT_S8 ? 4 : 2;
    const size_t k = how == KN   ? index / b->n
                     : how == NK ? index % b->k
                                 : index / v / b->n * v + index % v;
    const size_t n = how == KN ? index % b->n : how == NK ? index / b->k : index / v % b->n;
    if (k >= b->k || n >= b->n) {
        return 0;
    }
    return b->format == AMX_FORMAT_S8
               ? (double)((const int8_t *)b->values)[n * b->stride + k]
               : (double)amx_bf16_to_float(((const amx_bf16 *)b->values)[n * b->stride + k]);
}

static double sum_with(const llm_faults *f, mistake how, place at) {
    const llm_activations *a = f->expected->activations;
    const amx_plain_weights *b = f->expected->weights;
    double sum = 0;
    for (size_t k = how.first_k; k < how.end_k; k++) {
        const size_t index = how.a_transposed ? k * f->output->rows + at.row : at.row * b->k + k;
        const double x = a->type == AMX_BF16
                             ? (double)amx_bf16_to_float(((const amx_bf16 *)a->data)[index])
                         : how.a_signed ? (double)((const int8_t *)a->data)[index]
                                        : (double)((const uint8_t *)a->data)[index];
        sum += x * weight_at(how.stored, b, index_in(how.read, b, k, at.column));
    }
    return sum;
}

/* Beyond the kernel layer, a change in the bare sum is scaled on its way to the result. */
static bool explains(const llm_faults *f, const spread *s, mistake how) {
    const amx_plain_weights *b = f->expected->weights;
    const bool scaled = b->format == AMX_FORMAT_S8 && !f->expected->integer;
    for (const place *at = s->tried; at < s->tried + s->tried_count; at++) {
        const double change = sum_with(f, how, *at) - sum_with(f, (mistake){.end_k = b->k}, *at);
        const double scale = !scaled ? 1
                                     : (double)f->expected->activations->scales[at->row] *
                                           ((const float *)b->scales)[at->column];
        if (!agree(s, found_at(f, *at), wanted_at(f, *at) + change * scale) ||
            fabs(found_at(f, *at) - wanted_at(f, *at) - change * scale) >
                0.25 * fabs(change * scale) + 0.01 * s->size) {
            return false;
        }
    }
    return true;
}

static bool name_mistake(const llm_faults *f, const spread *s, char *phrase, size_t size) {
    const amx_plain_weights *b = f->expected->weights;
    if (!b || (b->format != AMX_FORMAT_BF16 && b->format != AMX_FORMAT_S8)) {
        return false;
    }
    const size_t k = b->k;
    for (size_t step = 2; step <= 2 * k; step *= 2) {
        const size_t tail = (k - 1) / step * step;
        if (explains(f, s, (mistake){.end_k = tail})) {
            return snprintf(phrase, size,
                            tail ? "a tail of K is left out, from %zu on" : "the sums are zero",
                            tail);
        }
        if (tail && explains(f, s, (mistake){.first_k = tail, .end_k = k})) {
            return snprintf(phrase, size, "only K from %zu on counts: the sums are overwritten",
                            tail);
        }
    }
    for (layout stored = KN; stored < LAYOUTS; stored++) {
        for (layout read = KN; read < LAYOUTS; read++) {
            if (stored != read && explains(f, s, (mistake){stored, read, .end_k = k})) {
                return snprintf(phrase, size, "B is %s%s, and is read as %s",
                                stored != VNNI && read != VNNI ? "transposed: it is "
                                                               : "in the layout ",
                                layout_names[stored], layout_names[read]);
            }
        }
    }
    if (explains(f, s, (mistake){.end_k = k, .a_transposed = true})) {
        return snprintf(phrase, size, "A is read transposed");
    }
    return b->format == AMX_FORMAT_S8 && explains(f, s, (mistake){.end_k = k, .a_signed = true}) &&
           snprintf(phrase, size, "A is unsigned, and is read as signed");
}

static bool is_transposed(const llm_faults *f, const spread *s) {
    bool all = true;
    for (const place *at = s->tried; at < s->tried + s->tried_count; at++) {
        all &= agree(s, value_at(f, at->column * f->output->rows + at->row), wanted_at(f, *at));
    }
    return all;
}

static bool name_cause(const llm_faults *f, const spread *s, char *phrase, size_t size) {
    if (s->unwritten == s->count) {
        return snprintf(phrase, size, "never written%s",
                        f->expected->integer ? "" : ", or added to while unset");
    }
    if (s->tried_count < FEWEST_TRIED) {
        return false;
    }
    return (is_transposed(f, s) && snprintf(phrase, size, "the result is transposed")) ||
           name_mistake(f, s, phrase, size);
}

/* ---- Where ---- */

/* Where the tail that holds `first` starts, for the smallest usual block size; else `length`. */
static size_t tail_start(size_t first, size_t length) {
    for (size_t block = 2; block <= WIDEST_BLOCK && block < length; block *= 2) {
        if (length % block && first >= length / block * block) {
            return length / block * block;
        }
    }
    return length;
}

/* Whether all that is bad lies in the last rows or the last columns. */
static bool is_in_both_tails(const llm_faults *f, const spread *s, size_t block) {
    const size_t row = f->output->rows / block * block, column = f->output->columns / block * block;
    bool inside = row && column && row < f->output->rows && column < f->output->columns;
    for (size_t i = 0; inside && i < s->checked; i++) {
        const place at = place_of(f, i);
        inside = !f->bad[i] || at.row >= row || at.column >= column;
    }
    return inside;
}

static void name_place(const llm_faults *f, const spread *s, char *phrase, size_t size) {
    static const char *const corners[] = {"upper left", "upper right", "lower left", "lower right"};
    const size_t rows = f->output->rows, columns = f->output->columns;
    const size_t row_tail = tail_start(s->first_row, rows),
                 column_tail = tail_start(s->first_column, columns);
    const bool one_tile = s->first_row / TILE == s->last_row / TILE &&
                          s->first_column / TILE == s->last_column / TILE;
    size_t block = 4;
    while (block <= WIDEST_BLOCK && !is_in_both_tails(f, s, block)) {
        block *= 2;
    }
    if (s->count == 1) {
        snprintf(phrase, size, "one element");
    } else if (s->count > 0.9 * (double)s->checked) {
        snprintf(phrase, size, "nearly all of it");
    } else if (column_tail < columns && s->last_column + 1 == columns && s->first_row < row_tail) {
        snprintf(phrase, size, "the tail of N, columns %zu to %zu", column_tail, columns - 1);
    } else if (row_tail < rows && s->last_row + 1 == rows && s->first_column < column_tail) {
        snprintf(phrase, size, "the tail of M, rows %zu to %zu", row_tail, rows - 1);
    } else if (one_tile && (rows > TILE || columns > TILE)) {
        snprintf(phrase, size, "one tile, at row %zu and column %zu", s->first_row / TILE * TILE,
                 s->first_column / TILE * TILE);
    } else if (block <= WIDEST_BLOCK) {
        snprintf(phrase, size, "the tails of M and N, from row %zu and column %zu",
                 rows / block * block, columns / block * block);
    } else if (!(s->tiles & (s->tiles - 1)) && !one_tile) {
        snprintf(phrase, size, "the %s tile of blocks of 32 x 32",
                 corners[__builtin_ctz(s->tiles)]);
    } else {
        snprintf(phrase, size,
                 "%zu of %zu elements checked, in rows %zu to %zu and columns %zu to %zu", s->count,
                 s->checked, s->first_row, s->last_row, s->first_column, s->last_column);
    }
}

void llm_name_pattern(const llm_faults *faults, char *phrase, size_t size) {
    const spread s = survey(faults);
    char where[128], cause[64];
    *phrase = 0;
    if (s.count) {
        name_place(faults, &s, where, sizeof where);
        const bool known = name_cause(faults, &s, cause, sizeof cause);
        snprintf(phrase, size, "%.127s%s%.63s", where, known ? ": " : "", known ? cause : "");
    }
}
