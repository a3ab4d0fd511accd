/* Splits CSV text into rows of cells, as spreadsheets and people write it: with any line ending,
 * quotes, and spaces around cells. */
#pragma once

#include "tools/report/text.h"

enum { CSV_COLUMNS = 256 };

typedef struct {
    char *at; /* the rest of the text, which ends in a NUL; cells are cut out of it in place */
    char separator;
    size_t lines; /* passed so far */
} csv_reader;

typedef struct {
    const char *cells[CSV_COLUMNS];
    size_t count; /* up to the last cell that is not empty */
    size_t line;
} csv_row;

static inline bool csv_done(const csv_reader *reader) { return *reader->at == '\0'; }

bool csv_next(csv_reader *reader, csv_row *row, fault *why);
