/* Sends records to standard output in the chosen format, and to the --out file. */
#pragma once

#include "tools/report/page.h"
#include "tools/report/result_file.h"

/* How a command's records are shown. */
typedef struct {
    const char *row_type; /* the records that make a CSV file's rows */
    /* Lays out one section: the records since the last, other than the context. */
    void (*show)(page *out, record *const *records, size_t count);
} view;

/* A format for programs has `write`; one for people has a `style`. */
typedef struct {
    const char *name;
    /* `row` counts the records of the view's row type from 0, and is -1 for any other. */
    void (*write)(FILE *stream, record *item, long row);
    const page_style *style;
} output_format;

extern const output_format output_table, output_md, output_csv, output_jsonl;

/* The formats in turn, the default first; NULL past the last. */
const output_format *output_format_at(size_t index);

typedef struct output output;

/* `path` may be NULL. Returns NULL if that file cannot take results. */
output *output_open(const output_format *format, const view *layout, FILE *stream, const char *path,
                    fault *why);

/* From now on, `kept` gets every record too. */
void output_keep(output *out, record_list *kept);

/* Takes the record. Programs and the file get it at once, and people when the section ends. */
void output_put(output *out, record *item);
void output_end_section(output *out);

/* False once a write has failed, or nobody is left to read: further work would be lost. */
bool output_wanted(const output *out);

/* False if a write failed. A reader that closed the pipe is not a failure. */
bool output_close(output *out, fault *why);
