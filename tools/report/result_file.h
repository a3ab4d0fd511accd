/* The JSON Lines file of --out. It is only ever appended to, and read back whole. */
#pragma once

#include "tools/report/record.h"
#include "tools/report/text.h"

/* A descriptor, or -1. A file that holds anything but records is refused, and left alone. */
int result_file_open(const char *path, fault *why);

/* The same for a sweep, which must be the file's one writer. Half a line at its end is removed. A
 * shard's file is its own by name, and is not locked on NFS. */
int result_file_claim(const char *path, bool is_shard, fault *why);
/* Removes half a line from the end of a claimed file. */
void result_file_mend(int file);

/* Makes the folders above the file. */
bool result_file_make_folders(const char *path, fault *why);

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

/* Whether a result is neither `ok` nor `unsupported`. */
bool result_is_bad(record *row);

/* Joins the runs and shards of each sweep into one run, in the order of tables, and drops failures
 * that were retried. Runs of different builds, CPUs or settings stay apart. */
void record_list_merge_sweeps(record_list *list);

/* Adds a file's records to `out`. A line that a killed run cut short is left out, with a note;
 * any other line that is not a record fails, and so does a newer schema. Sweeps are merged. */
bool result_file_read(const char *path, record_list *out, fault *why);

/* Lends each record in turn to `visit`, in fixed memory, with no notes if `quiet`. */
typedef bool record_visitor(void *context, record *item, fault *why);
bool result_file_visit(const char *path, bool quiet, record_visitor *visit, void *context,
                       fault *why);
