/* A table whose header names M, N and K; or, with no header, rows of just those three. */
#include "tools/shapes/readers.h"
#include "tools/validate/csv.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { M, N, K, BATCH, NAME, FIELDS, HEADER_WITHIN = 50 };
static const char *const names[FIELDS] = {"M", "N", "K", "batch", "name"};
/* The last is for sizes written as MxNxK. */
static const char SEPARATORS[] = ",;\t| x";

typedef struct {
    size_t column[FIELDS]; /* SIZE_MAX for none */
    size_t width, line;    /* the line is 0 if there is no header */
    size_t sizes;          /* how many of M, N and K it names */
    bool twice;
    char separator;
} layout;

/* Spaces come in runs. */
static bool next_row(csv_reader *reader, csv_row *row, fault *why) {
    const bool read = csv_next(reader, row, why);
    size_t kept = 0;
    for (size_t i = 0; read && i < row->count; i++) {
        if (*row->cells[i] || reader->separator != ' ') {
            row->cells[kept++] = row->cells[i];
        }
    }
    row->count = kept;
    return read;
}

static layout header_in(const csv_row *row, char separator) {
    const size_t first = separator == ' ' && row->count && strcmp(*row->cells, "#") == 0;
    layout header = {.width = row->count - first, .line = row->line, .separator = separator};
    for (size_t field = 0; field < FIELDS; field++) {
        header.column[field] = SIZE_MAX;
        for (size_t i = first; i < row->count; i++) {
            const char *title = row->cells[i] + strspn(row->cells[i], i ? "" : "# ");
            if (strcasecmp(title, names[field]) == 0) {
                header.twice |= header.column[field] != SIZE_MAX;
                header.column[field] = i - first;
            }
        }
        header.sizes += field <= K && header.column[field] != SIZE_MAX;
    }
    return header;
}

/* An empty row, a rule, a comment, a sum of the rows, or the fence around a copied table. */
static bool says_nothing(const csv_row *row) {
    size_t rules = 0;
    for (size_t i = 0; i < row->count; i++) {
        rules += !row->cells[i][strspn(row->cells[i], "-:")];
    }
    return rules == row->count || *row->cells[0] == '#' ||
           strcasecmp(row->cells[0], "total") == 0 || strncmp(row->cells[0], "```", 3) == 0;
}

/* Better than `best`: a header that names more sizes, or else the first row of three numbers. */
static void try_separator(const char *content, char separator, layout *best) {
    char *copy = must(strdup(content));
    csv_reader reader = {.at = copy, .separator = separator};
    csv_row row;
    fault ignored;
    for (int i = 0; i < HEADER_WITHIN && !csv_done(&reader) && next_row(&reader, &row, &ignored);) {
        const layout header = header_in(&row, separator);
        /* A header may be a comment, but not one that merely speaks of M and N. */
        const bool prose = row.count && *row.cells[0] == '#' && header.sizes < 3;
        if (header.sizes > best->sizes && header.sizes >= 2 && !prose &&
            !(separator == ' ' && header.width > FIELDS && *row.cells[0] == '#')) {
            *best = header;
        } else if (!best->separator && row.count == 3 && isdigit((unsigned char)*row.cells[0])) {
            best->separator = separator;
        }
        i += !says_nothing(&row);
    }
    free(copy);
}

static bool check_header(const layout *header, fault *why) {
    for (size_t field = M; field <= K; field++) {
        if (header->column[field] == SIZE_MAX) {
            return refuse(why, "line %zu: the header has no column %s", header->line, names[field]);
        }
    }
    return !header->twice || refuse(why, "line %zu: two columns have one name", header->line);
}

static const char *cell(const layout *header, const csv_row *row, size_t field) {
    return header->column[field] < row->count ? row->cells[header->column[field]] : "";
}

/* A spreadsheet may write 4096 as 4096.0 or 4.096E+03. But 4.000 could be 4 or 4000. */
static size_t size_in(const char *written) {
    label number = label_of("%s", written);
    char *mark = strpbrk(number.text, ".,"), *end;
    if (strlen(written) != strspn(number.text, "0123456789.,eE+") ||
        (mark && mark - number.text <= 3 && strlen(mark) == 4)) {
        return 0;
    }
    if (mark) {
        *mark = '.';
    }
    const double size = strtod(number.text, &end);
    return !*end && size <= SHAPES_MOST_SIZE && size == (double)(size_t)size ? (size_t)size : 0;
}

static bool add_row(const layout *header, const csv_row *row, shape_list *list, fault *why) {
    if (!header->line && row->count != header->width) {
        return refuse(why, "a row must be just M, N and K, unless a header names those columns");
    }
    if (row->count > header->width) {
        return refuse(why, "%zu cells, but the header has %zu", row->count, header->width);
    }
    size_t sizes[BATCH + 1];
    for (size_t field = M; field <= BATCH; field++) {
        const char *written = cell(header, row, field);
        sizes[field] = field == BATCH && !*written ? 1 : size_in(written);
        if (!sizes[field]) {
            return refuse(why,
                          "%s is '%.40s', but must be a whole number from 1 to %d, with no "
                          "thousands mark",
                          names[field], written, SHAPES_MOST_SIZE);
        }
    }
    return shapes_add(list, sizes[M], sizes[N], sizes[K], sizes[BATCH], cell(header, row, NAME),
                      why);
}

static bool add_rows(csv_reader *reader, layout header, shape_list *list, fault *why) {
    fault cause;
    for (csv_row row; !csv_done(reader);) {
        if (!next_row(reader, &row, why)) {
            return false;
        }
        if (row.line <= header.line || says_nothing(&row)) {
            continue;
        }
        const layout again = header_in(&row, header.separator); /* files may have been joined */
        if (again.sizes == 3) {
            header = again;
            if (!check_header(&header, why)) {
                return false;
            }
        } else if (!add_row(&header, &row, list, &cause)) {
            return refuse(why, "line %zu: %s", row.line, cause.message);
        }
    }
    return true;
}

bool shapes_from_table(const char *content, shape_list *list, fault *why) {
    layout header = {.column = {M, N, K, SIZE_MAX, SIZE_MAX}, .width = 3};
    for (const char *separator = SEPARATORS; *separator; separator++) {
        try_separator(content, *separator, &header);
    }
    header.separator = header.separator ? header.separator : *SEPARATORS;
    char *copy = must(strdup(content));
    csv_reader reader = {.at = copy, .separator = header.separator};
    const bool read = check_header(&header, why) && add_rows(&reader, header, list, why);
    free(copy);
    return read;
}
