/* The peak that a log's work is held against: a described Xeon's, or this machine's. */
#pragma once

#include "tools/cli/session.h"
#include "tools/import/tally.h"

typedef struct {
    label machine; /* the name that --machine gave; empty for this machine */
    amx_isa unit;  /* whose peak it is */
    int cores;     /* of the described socket; or all that this process can use */
    int most_threads, usual_threads;
    int threads; /* from --threads, or 0 */
    double clock_ghz;
    double core_rate[COMPUTES]; /* operations a second; NaN where there is none */
    bool contended;
} log_peaks;

/* Reads the flags. This machine's rates stay NaN until they are measured. */
bool peaks_open(const session *now, log_peaks *peaks, fault *why);
/* Does nothing for a described machine. */
void peaks_measure(session *now, int threads, log_peaks *peaks);

/* NULL, or what shows that the log is not from the machine whose peak this is. */
const char *peaks_misfit(const log_peaks *peaks, const tally *sum);

/* `logged` is the log's own number of threads, or 0. */
int peaks_threads(const log_peaks *peaks, int logged);
int peaks_cores(const log_peaks *peaks, int threads);

/* Where the peak came from, in words. */
text peaks_describe(const log_peaks *peaks, int logged);
