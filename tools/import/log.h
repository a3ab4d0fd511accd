/* Reads one log, in whichever format it turns out to be. */
#pragma once

#include "tools/import/importer.h"

#include <stdio.h>

typedef struct {
    const char *path; /* for the caller to set */
    const importer *format;
    const importer *also; /* another format that has times in the log; or NULL */
    tally sum;
    uint64_t lines, lines_that_are[LINE_VERDICTS]; /* blank ones count nowhere */
    uint64_t first_damaged;                        /* as an editor numbers it; or 0 */
} imported_log;

/* The importers in turn, the preferred first; NULL past the last. */
const importer *importer_at(size_t index);
const char *importer_name_at(size_t index);

/* `only` may be NULL. Fails if no format finds a time; `why` does not name the file. After
 * success, free the log's tally. */
bool log_read(FILE *stream, const importer *only, imported_log *out, fault *why);
