/* The kinds of figure. A new one is a file, and a row of the table in figures.c. */
#pragma once

#include "tools/html/scale.h"

/* A page's records. */
typedef struct {
    rows all;
    rows results; /* every `result` */
    rows cases;   /* the latest result of each case, unless it was only checked */
} page_rows;

page_rows page_rows_of(rows all);

typedef struct {
    const char *name; /* its figures are NAME, NAME-2, NAME-3 ... */
    const char *heading, *about;
    const char *command; /* that gives its records; NULL if the page need not mention it */
    /* The rows of each figure, the most telling first. */
    groups (*find)(const page_rows *from);
    void (*draw)(canvas *c, rows shown);
    /* Adds a sentence on what the figure shows. May be NULL. */
    void (*conclude)(text *out, rows shown);
} figure_kind;

extern const figure_kind figure_chain, figure_waterfall, figure_ops, figure_roofline, figure_tokens,
    figure_variants, figure_what_if;

/* In the page's order; NULL past the last. */
const figure_kind *figure_kind_at(size_t index);
label figure_name(const figure_kind *kind, size_t index);

enum { LAYERS = 3 };
extern const char *const layer_names[LAYERS];

/* The field that a table of such rows leads with, and its name: in decode, not MFU. */
const char *lead_key(const entry *row);
const char *lead_name(const entry *row);
/* "llama-3.2-1b, prefill, 512 tokens, 60 threads". */
const char *setting_words(const entry *row, pool *memory);
/* A result in full, for a tooltip. */
const char *case_words(const entry *row, pool *memory);
/* Why a result has no figure: "n/a", "wrong" ... */
const char *absence_word(const entry *row);
bool any_timed(rows from);
/* For groups_ranked: a whole block, then the MLP; prefill before decode; then more threads. */
double breadth_of(rows from);
