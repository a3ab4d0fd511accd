/* One format of log. A new one is a file that defines an importer, and a row in log.c. */
#pragma once

#include "tools/import/tally.h"
#include "tools/report/record.h"

/* Where a line holds several things, the last in this order counts. */
typedef enum {
    LINE_FOREIGN, /* another program's */
    LINE_UNTIMED, /* of this format, with no time to count: a header, a total */
    LINE_USED,
    LINE_DAMAGED, /* should have a time, and cannot be read */
    LINE_VERDICTS,
} line_verdict;

typedef struct {
    const char *name;     /* for --log-format */
    const char *provider; /* whose times they are */
    const char *advice;   /* how to get a log that has times */

    /* An importer has one of these two. `state` is `state_bytes` of its own, zero at first. */
    line_verdict (*line)(tally *sum, const char *line, void *state);
    /* Gets each JSON object that holds no other and mentions `key`, wherever it is in the text. */
    line_verdict (*object)(tally *sum, record *item);
    size_t state_bytes;
    const char *key;
} importer;

extern const importer importer_onednn, importer_openvino_text, importer_openvino_csv,
    importer_openvino_json, importer_llama_bench;

/* Copies what fits into a field that starts as zeros, with '?' for all but printable ASCII. */
void field_keep(char *field, size_t size, const char *from, size_t length);
#define KEEP(field, from, length) field_keep(field, sizeof(field), from, length)

/* Reads a time that is not negative, with a decimal point or comma, and moves past it. Else NaN. */
double scan_time(const char **at);
/* Reads digits, and moves past them. 0 if there are none, or too many. */
uint64_t scan_count(const char **at);
/* A count as a number of threads: 0 if no machine has so many. */
int threads_from(uint64_t count);

/* The unit that oneDNN's or OpenVINO's name for an implementation tells of. */
work_unit unit_in_name(const char *impl);
