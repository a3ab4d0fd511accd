/* The JSON Lines file of --out. It is only ever appended to, and read back whole. */
#pragma once

#include "tools/report/record.h"
#include "tools/report/text.h"

/* A descriptor, or -1. A file that holds anything but records is refused, and left alone. */
int result_file_open(const char *path, fault *why);

/* Adds one line in one write, so that two writers do not mix theirs. Returns 0 or an errno. */
int result_file_append(int file, record *item);

/* Starts as {0}. */
typedef struct {
    record **items;
    size_t count;
} record_list;

/* Takes the record. */
void record_list_add(record_list *list, record *item);
void record_list_free(record_list *list);

/* Adds a record with no type, so that what follows is not taken for a part of the last run. */
void record_list_end_run(record_list *list);
/* True of that record, and of a context. */
bool record_opens_run(record *item);

/* Adds a file's records to `out`. A line that a killed run cut short is left out, with a note;
 * any other line that is not a record fails. */
bool result_file_read(const char *path, record_list *out, fault *why);
