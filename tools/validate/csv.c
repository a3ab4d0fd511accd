#include "tools/validate/csv.h"

#include <string.h>

/* The length of the space at `at`, or 0. Text copied from a page has no-break spaces. */
static size_t space_at(const char *at, char separator) {
    if ((*at == ' ' || *at == '\t') && *at != separator) {
        return 1;
    }
    return strncmp(at, "\xc2\xa0", 2) == 0 ? 2 : 0;
}

static bool ends_line(const char *at) { return *at == '\n' || (*at == '\r' && at[1] != '\n'); }

/* Cuts out one cell, and gives the character that ended it; -1 for a quote that is never closed. */
static int cut_cell(csv_reader *reader, const char **cell) {
    char *from = reader->at;
    for (size_t space; (space = space_at(from, reader->separator)) != 0;) {
        from += space;
    }
    char *to = from, *end = from;
    *cell = from;
    bool quoted = *from == '"';
    for (from += quoted; *from != '\0';) {
        if (quoted && *from == '"') {
            quoted = *++from == '"';
            if (!quoted) {
                continue;
            }
        } else if (!quoted && (*from == reader->separator || *from == '\n' || *from == '\r')) {
            break;
        }
        const size_t space = space_at(from, reader->separator);
        reader->lines += ends_line(from);
        if (space == 0) {
            *to++ = *from++;
            end = to;
        } else {
            from += space;
            *to = ' ';
            to += to != *cell;
        }
    }
    const int ending = (unsigned char)*from;
    reader->at = from + (ending != '\0') + (ending == '\r' && from[1] == '\n');
    *end = '\0';
    return quoted ? -1 : ending;
}

bool csv_next(csv_reader *reader, csv_row *row, fault *why) {
    row->count = 0;
    row->line = reader->lines + 1;
    for (size_t column = 0;; column++) {
        const char *cell;
        const int ending = cut_cell(reader, &cell);
        if (ending < 0) {
            return refuse(why, "line %zu: a quote is never closed", row->line);
        }
        if (column < CSV_COLUMNS) {
            row->cells[column] = cell;
            row->count = *cell != '\0' ? column + 1 : row->count;
        } else if (*cell != '\0') {
            return refuse(why, "line %zu: more than %d columns", row->line, CSV_COLUMNS);
        }
        if (ending != reader->separator) {
            reader->lines++;
            return true;
        }
    }
}
