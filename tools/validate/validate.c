#include "tools/validate/validate.h"

#include "tools/report/text_file.h"
#include "tools/validate/points.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct {
    const char *name, *csv;
} published[] = {
#include "published.inc"
};

static void add_row(const point *row, const timing_machine *instead, validation *out) {
    const trial *asked = &row->asked;
    const experiment *kind = experiment_named(asked->experiment);
    timing_machine named;
    double predicted = NAN;
    fault why = {""};
    const bool done = (instead != NULL || experiment_machine(row->machine, &named, &why)) &&
                      experiment_predict(instead ? instead : &named, asked, &predicted, &why);

    record *line = record_new("validation");
    record_set_text(line, "experiment", asked->experiment);
    record_set_text(line, "machine", row->machine);
    record_set_text(line, "format", asked->format);
    record_set_count(line, "m", asked->m);
    record_set_count(line, "n", asked->n);
    record_set_count(line, "k", asked->k);
    record_set_text(line, "variant", asked->variant);
    record_set_count(line, "threads", asked->threads);
    record_set_text(line, "metric", asked->metric);
    record_set_number(line, "value", row->value);
    record_set_number(line, "predicted", predicted);
    record_set_number(line, "error", predicted / row->value - 1);
    record_set_flag(line, "gemm", kind != NULL && kind->kind == EXPERIMENT_GEMM);
    record_set_text(line, "source", "predicted");
    record_set_text(line, "status", done ? "ok" : "unsupported");
    record_set_text(line, "note",
                    !done     ? why.message
                    : instead ? label_of("predicted for %s", instead->name).text
                              : NULL);
    out->rows = must_grow(out->rows, out->count, sizeof(record *));
    out->rows[out->count++] = line;
    out->unsupported += !done;
}

static bool add_table(const char *name, const char *bytes, size_t length,
                      const timing_machine *instead, validation *out, fault *why) {
    points table;
    fault cause;
    const bool read = points_parse(bytes, length, &table, &cause);
    for (size_t i = 0; read && i < table.count; i++) {
        add_row(&table.rows[i], instead, out);
    }
    points_free(&table);
    return read || refuse(why, "%s: %s", name, cause.message);
}

bool validate_file(const char *path, const timing_machine *machine, validation *out, fault *why) {
    if (path == NULL) {
        bool read = true;
        for (size_t i = 0; read && i < COUNT_OF(published); i++) {
            read = add_table(published[i].name, published[i].csv, strlen(published[i].csv), machine,
                             out, why);
        }
        return read;
    }
    text bytes;
    const bool read = text_file_read(path, POINTS_MOST_BYTES, &bytes, why) &&
                      add_table(path, bytes.data, bytes.length, machine, out, why);
    text_free(&bytes);
    return read;
}

void validation_free(validation *in) {
    for (size_t i = 0; i < in->count; i++) {
        record_drop(in->rows[i]);
    }
    free(in->rows);
    *in = (validation){0};
}

static int ascending(const void *left, const void *right) {
    const double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

validation_error validation_summary(const validation *in, const char *name) {
    double *sizes = must_allocate(in->count + 1, sizeof *sizes);
    size_t count = 0, close = 0;
    for (size_t i = 0; i < in->count; i++) {
        record *row = in->rows[i];
        const double size = fabs(record_number(row, "error"));
        if (isfinite(size) &&
            (name ? record_is(row, "experiment", name) : record_flag(row, "gemm"))) {
            sizes[count++] = size;
            close += size <= 0.15;
        }
    }
    validation_error summary = {0, NAN, NAN, NAN, NAN};
    if (count > 0) {
        qsort(sizes, count, sizeof *sizes, ascending);
        summary = (validation_error){.rows = count,
                                     .median = (sizes[(count - 1) / 2] + sizes[count / 2]) / 2,
                                     .ninth_decile = sizes[(9 * count + 9) / 10 - 1],
                                     .worst = sizes[count - 1],
                                     .within_15 = (double)close / count};
    }
    free(sizes);
    return summary;
}

validation_error validation_shipped(void) {
    return (validation_error){
        .rows = 76, .median = 0.017, .ninth_decile = 0.075, .worst = 0.276, .within_15 = 0.961};
}
