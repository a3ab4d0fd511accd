/* What the flags of infer ask for, read and checked before anything runs. */
#pragma once

#include "tools/cli/session.h"
#include "tools/infer/trial.h"

enum { MOST_ALPHAS = 32 };

/* Starts as {0}. */
typedef struct {
    session *now;
    grid owner; /* of the rivals */
    job pattern;
    const llm_format **formats; /* each in each sparsity */
    size_t format_count;
    checkpoint *sources; /* one for each model */
    size_t source_count;
    token_list prompt, calibration; /* from files; empty for random ones */
    size_t longest, steps;          /* tokens of a prompt; steps of decode */
    double alphas[MOST_ALPHAS];     /* NaN is `off` */
    size_t alpha_count;
    bool scores;   /* accuracy is wanted */
    bool compares; /* so is some format other than BF16, which then needs a baseline */
    bool smooths;  /* some case uses SmoothQuant */
    size_t loads;  /* the networks that the cases need */
} order;

/* Free it whether or not this succeeds. */
bool order_read(order *asked, session *now, fault *why);
void order_free(order *asked);
/* The part of order_read that takes --alpha. */
bool order_read_alphas(order *asked, const char *words, fault *why);

/* How many of the alphas a format runs with. */
size_t order_alphas(const order *asked, const llm_format *format);
/* NaN where there is no SmoothQuant. */
double order_alpha(const order *asked, const llm_format *format, size_t index);

/* The `inference` record of one phase. Its team must be the current one. */
record *inference_record(const order *asked, const checkpoint *source, const trial *t,
                         llm_phase phase, double alpha);
