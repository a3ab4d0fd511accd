#include "tools/compare/verdict.h"

#include <math.h>
#include <stdlib.h>

/* A busy neighbour can move a whole run by this much, with no sign in its interval. */
#define CONTENDED_MARGIN 0.3

const char *verdict_name_at(size_t index) {
    static const char *const names[VERDICTS] = {"faster", "slower",  "same", "unclear",
                                                "broken", "missing", "new",  "untimed"};
    return index < VERDICTS ? names[index] : NULL;
}

verdict verdict_of(summary speedup, double threshold) {
    const double above = 1 + threshold, below = 1 / above;
    if (speedup.low > 1 && speedup.median > above) {
        return VERDICT_FASTER;
    }
    if (speedup.high < 1 && speedup.median < below) {
        return VERDICT_SLOWER;
    }
    return speedup.low >= below && speedup.high <= above ? VERDICT_SAME : VERDICT_UNCLEAR;
}

static bool is_time(double seconds) { return seconds > 1e-30 && seconds < 1e30; }

static bool is_timed(record *row) {
    return record_is(row, "status", "ok") && !record_is(row, "source", "emulated") &&
           is_time(record_number(row, "seconds"));
}

static summary time_of_row(record *row) {
    const double seconds = record_number(row, "seconds");
    const double low = record_number(row, "seconds_low"), high = record_number(row, "seconds_high");
    if (record_is(row, "source", "predicted")) {
        return (summary){seconds, seconds, seconds};
    }
    const bool known = is_time(low) && is_time(high) && !(record_number(row, "samples") < 2);
    return known ? (summary){seconds, fmin(low, seconds), fmax(high, seconds)}
                 : (summary){seconds, NAN, NAN};
}

/* Several runs show the noise between runs too, which one run's interval cannot. */
static summary time_of(const case_runs *runs) {
    if (!runs->count || !is_timed(runs->rows[runs->count - 1])) {
        return (summary){NAN, NAN, NAN};
    }
    double *medians = must_allocate(3 * runs->count, sizeof *medians);
    double *lows = medians + runs->count, *highs = lows + runs->count;
    size_t timed = 0, bounded = 0;
    for (size_t i = 0; i < runs->count; i++) {
        if (is_timed(runs->rows[i])) {
            const summary one = time_of_row(runs->rows[i]);
            medians[timed++] = one.median;
            lows[bounded] = one.low;
            highs[bounded] = one.high;
            bounded += isfinite(one.low);
        }
    }
    summary all = stats_summarize(medians, timed);
    const bool known = bounded || timed > 2;
    all.low = known ? fmin(all.low, stats_summarize(lows, bounded).median) : NAN;
    all.high = known ? fmax(all.high, stats_summarize(highs, bounded).median) : NAN;
    free(medians);
    return all;
}

static double median_of(const case_runs *runs, const char *key) {
    double *values = must_allocate(runs->count, sizeof *values);
    size_t count = 0;
    for (size_t i = 0; i < runs->count; i++) {
        values[count] = record_number(runs->rows[i], key);
        count += is_timed(runs->rows[i]) && is_time(values[count]);
    }
    const double median = stats_summarize(values, count).median;
    free(values);
    return median;
}

/* The roofs' loops are the same in both runs, so on one machine their change is the machine's. */
static double roof_shift(const case_runs *a, const case_runs *b) {
    static const char *const alike[] = {"threads", "isa", "peak_instruction"};
    record *before = a->rows[a->count - 1], *after = b->rows[b->count - 1];
    bool same = *record_text(a->context, "cpu") && record_same(a->context, b->context, "cpu") &&
                record_is(before, "source", "measured") && record_is(after, "source", "measured");
    for (size_t i = 0; i < COUNT_OF(alike); i++) {
        same &= record_is(before, alike[i], record_text(after, alike[i]));
    }
    const bool by_memory = record_is(before, "cache", "cold") &&
                           record_number(before, "bandwidth_util") > record_number(before, "mfu");
    const char *roof = by_memory ? "bandwidth_gbs" : "peak_gflops";
    return same ? median_of(b, roof) / median_of(a, roof) : NAN;
}

static bool is_contended(const case_runs *runs) {
    size_t marked = 0;
    for (size_t i = 0; i < runs->count; i++) {
        marked += record_flag(runs->rows[i], "contended");
    }
    return marked && 2 * marked >= runs->count;
}

judgement judge_case(const case_pair *pair, double threshold) {
    const case_runs *runs = pair->side;
    const summary a = time_of(&runs[0]), b = time_of(&runs[1]);
    judgement found = {.seconds = {a.median, b.median},
                       .speedup = {a.median / b.median, a.low / b.high, a.high / b.low},
                       .roof_shift = NAN,
                       .contended = is_contended(&runs[0]) || is_contended(&runs[1])};
    if (runs[1].count && result_is_bad(runs[1].rows[runs[1].count - 1])) {
        found.is = VERDICT_BROKEN;
    } else if (isnan(found.speedup.median)) {
        found.is = isfinite(a.median)   ? VERDICT_MISSING
                   : isfinite(b.median) ? VERDICT_NEW
                                        : VERDICT_UNTIMED;
    } else {
        found.roof_shift = roof_shift(&runs[0], &runs[1]);
        /* The interval takes in what the speed-up would be if the machine had kept still. */
        found.speedup.low /= fmax(found.roof_shift, 1);
        found.speedup.high /= fmin(found.roof_shift, 1);
        found.is = verdict_of(found.speedup, threshold);
        if (found.contended && found.is <= VERDICT_SLOWER &&
            verdict_of(found.speedup, threshold + CONTENDED_MARGIN) != found.is) {
            found.is = VERDICT_UNCLEAR;
        }
    }
    return found;
}
