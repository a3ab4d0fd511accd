/* The records of a page, each with its run, and the ways to pick and group them. */
#pragma once

#include "tools/report/record.h"
#include "tools/report/text.h"

/* Owns all that is made while a page is written. Starts as {0}. */
typedef struct {
    void **blocks;
    size_t count;
} pool;

/* Zeroed. */
void *pool_allocate(pool *memory, size_t count, size_t size);
PRINTF_LIKE(2) const char *pool_text(pool *memory, const char *format, ...);
/* Takes the text's memory. */
const char *pool_take(pool *memory, text *words);
void pool_free(pool *memory);

/* Fields that are worked out, and read like a record's own: as "@origin", and so on. */
typedef enum {
    MADE_ORIGIN, /* "Measured on ...": rows of two origins never share a figure */
    MADE_RIVAL,  /* the provider, with the variant and settings that were asked of it */
    MADE_SIZES,  /* the model, phase and sizes, or a plain shape */
    MADE_SWEEP,  /* the same, less the size that counts tokens */
    MADE_TEAM,   /* the threads, and the cache state in a run that chose one */
    MADE_FIELDS,
} made_field;

typedef struct {
    record *item;
    record *context; /* of its run; may be NULL */
    size_t run;      /* from 1 */
    const char *made[MADE_FIELDS];
} entry;

/* Works out the fields of the entries, which are in the order of their runs. */
void entries_describe(entry *all, size_t count, pool *memory);

const char *field(const entry *row, const char *key);
bool field_is(const entry *row, const char *key, const char *value);
/* NaN unless the field is a number of a believable size. */
double number_in(record *item, const char *key);
double number(const entry *row, const char *key);
/* The field that counts a step's tokens: `tokens`, `batch` in decode, or a plain shape's `m`. */
const char *tokens_key(const entry *row);
/* A result that is right, and has figures. */
bool is_timed(const entry *row);
bool is_bad(const entry *row);

typedef struct {
    const entry **at;
    size_t count;
    pool *memory;
} rows;

typedef struct {
    rows *at;
    size_t count;
} groups;

#define KEYS(...) ((const char *const[]){__VA_ARGS__, NULL})
/* What the rows of one figure usually share. */
#define SETTING_KEYS "@origin", "@sizes", "@team"

rows rows_where(rows from, const char *key, const char *value);
rows rows_if(rows from, bool (*wanted)(const entry *));
rows rows_of_run(rows from, size_t run);
/* The last row with that value; or NULL. */
const entry *rows_find(rows from, const char *key, const char *value);
/* The last row of each group. */
rows rows_latest(rows from, const char *const *keys);
/* The row with the highest number there; NULL if none has one. */
const entry *rows_highest(rows from, const char *key);
size_t rows_flagged(rows from, const char *key);

/* In order of first appearance. No group is empty. */
groups group_by(rows from, const char *const *keys);
/* This and the next reuse the array of `from`. */
groups groups_if(groups from, bool (*wanted)(rows));
/* Puts the highest scores first, and otherwise keeps the order. */
groups groups_ranked(groups from, double (*score)(rows));
