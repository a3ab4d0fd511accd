/* -o csv: the command's main records, as RFC 4180 quotes them. Null is an empty cell. */
#include "tools/report/output.h"

#include <json-c/json.h>
#include <string.h>

static void write_cell(FILE *stream, const char *value, bool is_text) {
    /* A spreadsheet runs a cell that starts like a formula, even a quoted one. */
    const char first = value[strspn(value, " ")];
    const bool formula = is_text && first && strchr("=+-@\t\r", first);
    const bool quoted = strpbrk(value, ",;\"\r\n\t") != NULL;
    fputs(quoted ? "\"" : "", stream);
    fputs(formula ? "'" : "", stream);
    for (; *value; value++) {
        if (*value == '"') {
            fputc('"', stream);
        }
        fputc(*value, stream);
    }
    fputs(quoted ? "\"" : "", stream);
}

static void write_line(FILE *stream, record *item, bool header) {
    const char *separator = "";
    json_object_object_foreach(item, key, value) {
        fputs(separator, stream);
        separator = ",";
        write_cell(stream, header ? key : record_text(item, key),
                   header || json_object_is_type(value, json_type_string));
    }
    fputc('\n', stream);
}

static void write_record(FILE *stream, record *item, long row) {
    if (row == 0) {
        write_line(stream, item, true);
    }
    if (row >= 0) {
        write_line(stream, item, false);
    }
}

const output_format output_csv = {.name = "csv", .write = write_record};
