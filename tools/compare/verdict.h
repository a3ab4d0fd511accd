/* Whether a case got faster or slower, weighed against its noise. */
#pragma once

#include "tools/compare/pairs.h"
#include "tools/measure/stats.h"

typedef enum {
    VERDICT_FASTER,
    VERDICT_SLOWER,
    VERDICT_SAME,
    VERDICT_UNCLEAR,
    VERDICT_BROKEN,  /* wrong or failed in B */
    VERDICT_MISSING, /* timed in A, and not in B */
    VERDICT_NEW,     /* timed in B, and not in A */
    VERDICT_UNTIMED,
    VERDICTS,
} verdict;

/* NULL past the last. */
const char *verdict_name_at(size_t index);

typedef struct {
    verdict is;
    double seconds[2]; /* NaN for a side that has none */
    summary speedup;   /* of B over A. The interval is NaN where the noise is not known */
    double roof_shift; /* B's roof over A's, on one machine; else NaN */
    bool contended;    /* in half of either side's runs, or more */
} judgement;

/* A change within `threshold`, a fraction, is none. */
verdict verdict_of(summary speedup, double threshold);
judgement judge_case(const case_pair *pair, double threshold);
