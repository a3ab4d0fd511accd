#include "tools/validate/points.h"

#include "tools/report/text_file.h"
#include "tools/validate/csv.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { EXPERIMENT, MACHINE, FORMAT, M, N, K, VARIANT, THREADS, METRIC, VALUE, FIELDS };
enum { HEADER_WITHIN = 100 }; /* rows */

static const char *const names[FIELDS] = {"experiment", "machine", "format",  "m",      "n",
                                          "k",          "variant", "threads", "metric", "value"};

typedef struct {
    size_t column[FIELDS]; /* SIZE_MAX for one that is absent */
    size_t found, width;
    int twice; /* a field that has two columns, or -1 */
    char separator;
} layout;

static layout layout_of(const csv_row *row, char separator) {
    layout header = {.width = row->count, .twice = -1, .separator = separator};
    for (int field = 0; field < FIELDS; field++) {
        header.column[field] = SIZE_MAX;
        for (size_t column = 0; column < row->count; column++) {
            if (strcasecmp(row->cells[column], names[field]) == 0) {
                header.twice = header.column[field] != SIZE_MAX ? field : header.twice;
                header.column[field] = column;
            }
        }
        header.found += header.column[field] != SIZE_MAX;
    }
    return header;
}

/* The header is the row that names the most fields, under whichever separator. */
static layout find_header(const char *text, size_t *line) {
    layout best = {0};
    for (const char *separator = ",;\t|"; *separator != '\0'; separator++) {
        char *copy = must(strdup(text));
        csv_reader reader = {.at = copy, .separator = *separator};
        csv_row row;
        fault ignored;
        for (int i = 0;
             i < HEADER_WITHIN && !csv_done(&reader) && csv_next(&reader, &row, &ignored); i++) {
            const layout header = layout_of(&row, *separator);
            if (header.found > best.found) {
                best = header;
                *line = row.line;
            }
        }
        free(copy);
    }
    return best;
}

static bool check_header(const layout *header, size_t line, fault *why) {
    if (header->found < 3) {
        return refuse(why, "no header: the first row must name the columns experiment, machine, "
                           "format, m, n, k, variant, threads, metric and value");
    }
    for (int field = 0; field < VALUE; field++) {
        if (header->column[field] == SIZE_MAX) {
            return refuse(why, "line %zu: the header has no column '%s'", line, names[field]);
        }
    }
    return header->twice < 0 ||
           refuse(why, "line %zu: two columns are called '%s'", line, names[header->twice]);
}

static const char *cell(const layout *header, const csv_row *row, int field) {
    return header->column[field] < row->count ? row->cells[header->column[field]] : "";
}

/* As pandas, R and spreadsheets write a missing number. */
static bool is_missing(const char *written) {
    static const char *const marks[] = {"", "nan", "na", "n/a", "#n/a", "null"};
    for (size_t i = 0; i < COUNT_OF(marks); i++) {
        if (strcasecmp(written, marks[i]) == 0) {
            return true;
        }
    }
    return false;
}

/* Such as 48,203 or, where a file has decimal commas, 48.203: thousands, or a fraction? */
static bool may_be_thousands(const char *number, char mark) {
    const size_t before = strspn(number, "0123456789");
    return before >= 1 && before <= 3 && number[0] != '0' && number[before] == mark &&
           strspn(number + before + 1, "0123456789") == 3 && number[before + 4] == '\0';
}

static bool read_number(const layout *header, const csv_row *row, int field, double *out,
                        fault *why) {
    const char *written = cell(header, row, field);
    const bool whole = field != VALUE;
    if (may_be_thousands(written, ',') ||
        ((whole || header->separator == ';') && may_be_thousands(written, '.'))) {
        return refuse(why,
                      "line %zu: %s is '%s', which may be thousands or a fraction: write it "
                      "without a thousands mark, or with more decimals",
                      row->line, names[field], written);
    }
    label number = label_of("%s", written);
    char *comma = strchr(number.text, ',');
    if (comma != NULL) {
        *comma = '.';
    }
    char *end;
    *out = strtod(number.text, &end);
    if (end == number.text || written[strspn(written, "0123456789.,eE+-")] != '\0' ||
        (size_t)(end - number.text) != strlen(written) || !isfinite(*out) || *out < 0 ||
        (whole && (*out != floor(*out) || *out > INT32_MAX))) {
        return refuse(
            why, "line %zu: %s is '%.40s', but must be %s", row->line, names[field], written,
            whole ? "a whole number from 0 to 2147483647" : "empty, or a number of 0 or more");
    }
    return true;
}

static bool read_point(const layout *header, const csv_row *row, point *out, fault *why) {
    if (row->count > header->width) {
        return refuse(why, "line %zu: %zu cells, but the header has %zu", row->line, row->count,
                      header->width);
    }
    double numbers[FIELDS] = {[VALUE] = NAN};
    for (int field = 0; field < FIELDS; field++) {
        const char *written = cell(header, row, field);
        const bool empty = field == VALUE ? is_missing(written) : *written == '\0';
        const bool numeric = (field >= M && field <= K) || field == THREADS || field == VALUE;
        if (empty && field != VALUE) {
            return refuse(why, "line %zu: %s is empty", row->line, names[field]);
        }
        if (numeric && !empty && !read_number(header, row, field, &numbers[field], why)) {
            return false;
        }
    }
    *out = (point){.asked = {.experiment = cell(header, row, EXPERIMENT),
                             .format = cell(header, row, FORMAT),
                             .variant = cell(header, row, VARIANT),
                             .metric = cell(header, row, METRIC),
                             .m = numbers[M],
                             .n = numbers[N],
                             .k = numbers[K],
                             .threads = numbers[THREADS]},
                   .machine = cell(header, row, MACHINE),
                   .value = numbers[VALUE]};
    return true;
}

/* An empty row, a comment, or the fence around a table that was copied from a page. */
static bool says_nothing(const csv_row *row) {
    return row->count == 0 || strncmp(row->cells[0], "```", 3) == 0 ||
           (row->cells[0][0] == '#' && !is_missing(row->cells[0]));
}

bool points_parse(const char *bytes, size_t length, points *out, fault *why) {
    *out = (points){0};
    if (length > POINTS_MOST_BYTES) {
        return refuse(why, "larger than %d MiB", POINTS_MOST_BYTES >> 20);
    }
    if ((out->text = text_decode(bytes, length)) == NULL) {
        return refuse(why, "not text: save it as CSV");
    }
    size_t header_line = 0;
    layout header = find_header(out->text, &header_line);
    csv_reader reader = {.at = out->text, .separator = header.separator};
    if (!check_header(&header, header_line, why)) {
        return false;
    }
    for (csv_row row; !csv_done(&reader);) {
        if (!csv_next(&reader, &row, why)) {
            return false;
        }
        if (row.line <= header_line || says_nothing(&row)) {
            continue;
        }
        const layout again = layout_of(&row, header.separator); /* files may have been joined */
        if (again.found >= VALUE) {
            header = again;
            if (!check_header(&header, row.line, why)) {
                return false;
            }
            continue;
        }
        if (out->count == POINTS_MOST_ROWS) {
            return refuse(why, "more than %d rows", POINTS_MOST_ROWS);
        }
        out->rows = must_grow(out->rows, out->count, sizeof *out->rows);
        if (!read_point(&header, &row, &out->rows[out->count++], why)) {
            return false;
        }
    }
    return out->count > 0 || refuse(why, "no rows under the header");
}

void points_free(points *in) {
    free(in->rows);
    free(in->text);
    *in = (points){0};
}
