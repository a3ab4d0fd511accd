#include "tools/cli/commands.h"
#include "tools/compare/verdict.h"
#include "tools/report/views.h"

#include <math.h>
#include <stdlib.h>

#define DEFAULT_PERCENT 5.0

/* The cases of one provider, or of all. */
typedef struct {
    const char *provider; /* NULL for all */
    size_t verdicts[VERDICTS], compared, failing;
    summary logs; /* the sums of the speed-ups' logarithms */
} totals;

static bool read_threshold(const char *words, double *threshold, fault *why) {
    char *end = NULL;
    const double percent = words ? strtod(words, &end) : DEFAULT_PERCENT;
    *threshold = percent / 100;
    return !words || (end != words && !end[*end == '%'] && percent >= 0 && percent <= 1000) ||
           refuse(why, "--threshold: cannot use '%.60s'; give a percentage from 0 to 1000", words);
}

static bool read_file(const char *path, record_list *records, fault *why) {
    if (!result_file_read(path, records, why)) {
        return false;
    }
    bool any = false;
    for (size_t i = 0; i < records->count; i++) {
        record_defuse(records->items[i]);
        any |= record_is(records->items[i], "type", "result");
    }
    return any || refuse(why, "%s holds no results; --out FILE saves a run's", path);
}

static record *latest(const case_runs *runs) {
    return runs->count ? runs->rows[runs->count - 1] : NULL;
}

static record *naming_row(const case_pair *pair) {
    return latest(&pair->side[pair->side[1].count > 0]);
}

static void set_speedup(record *out, summary speedup) {
    record_set_number(out, "speedup", speedup.median);
    record_set_number(out, "speedup_low", speedup.low);
    record_set_number(out, "speedup_high", speedup.high);
}

static void set_from(record *out, const char *key, record *from, const char *field) {
    record_set_text(out, key, *record_text(from, field) ? record_text(from, field) : NULL);
}

static record *case_record(const case_pair *pair, const judgement *found) {
    record *out = record_new("comparison"), *row = naming_row(pair);
    for (const char *const *key = case_fields; *key; key++) {
        record_set_text(out, *key, NULL);
        record_copy_field(out, row, *key);
    }
    record_set_text(out, "verdict", verdict_name_at(found->is));
    set_speedup(out, found->speedup);
    for (size_t side = 0; side < 2; side++) {
        const case_runs *runs = &pair->side[side];
        const char letter = "ab"[side];
        record_set_number(out, label_of("%c_seconds", letter).text, found->seconds[side]);
        set_from(out, label_of("%c_status", letter).text, latest(runs), "status");
        record_set_count(out, label_of("%c_runs", letter).text, runs->count);
    }
    record_set_number(out, "roof_shift", found->roof_shift);
    record_set_flag(out, "contended", found->contended);
    set_from(out, "note", row, "note");
    set_from(out, "repro", row, "repro");
    return out;
}

static void add_to(totals *sum, const judgement *found, bool fails) {
    sum->verdicts[found->is]++;
    sum->failing += fails;
    if (found->is <= VERDICT_UNCLEAR) {
        sum->compared++;
        sum->logs.median += log(found->speedup.median);
        sum->logs.low += log(found->speedup.low);
        sum->logs.high += log(found->speedup.high);
    }
}

static record *summary_record(const totals *sum, double threshold) {
    const double count = (double)sum->compared;
    const summary mean = {exp(sum->logs.median / count), exp(sum->logs.low / count),
                          exp(sum->logs.high / count)};
    record *out = record_new("comparison_summary");
    record_set_text(out, "provider", sum->provider);
    record_set_count(out, "compared", sum->compared);
    for (size_t i = 0; i < VERDICTS; i++) {
        record_set_count(out, verdict_name_at(i), sum->verdicts[i]);
    }
    record_set_text(out, "verdict",
                    sum->compared ? verdict_name_at(verdict_of(mean, threshold)) : NULL);
    set_speedup(out, mean);
    record_set_number(out, "threshold", threshold);
    record_set_count(out, "failing", sum->failing);
    return out;
}

static record *files_record(const request *asked, const record_list files[2],
                            const case_pairs *pairs) {
    static const char *const fields[] = {"cpu", "version", "commit", "date", "source", "tuning"};
    record *out = record_new("comparison_files");
    for (size_t side = 0; side < 2; side++) {
        record *context = NULL;
        for (size_t i = 0; i < files[side].count; i++) {
            context =
                record_is(files[side].items[i], "type", "context") ? files[side].items[i] : context;
        }
        record_set_text(out, label_of("%c_file", "ab"[side]).text, asked->files[side]);
        for (size_t i = 0; i < COUNT_OF(fields); i++) {
            set_from(out, label_of("%c_%s", "ab"[side], fields[i]).text, context, fields[i]);
        }
    }
    record_set_text(out, "differences", text_of(&pairs->differences));
    record_set_count(out, "outdated_rows", pairs->outdated);
    record_defuse(out);
    return out;
}

static void put_verdicts(session *now, const case_pairs *pairs, double threshold) {
    totals all = {0}, *each = NULL;
    record *places = record_new("");
    size_t count = 0;
    for (const case_pair *pair = pairs->items; pair < pairs->items + pairs->count; pair++) {
        const judgement found = judge_case(pair, threshold);
        const bool fails = numbers_has(&now->asked.list[FLAG_FAIL_ON], found.is);
        const char *provider = record_text(naming_row(pair), "provider");
        if (isnan(record_number(places, provider))) {
            record_set_count(places, provider, count);
            each = must_grow(each, count, sizeof *each);
            each[count++] = (totals){.provider = provider};
        }
        add_to(&each[(size_t)record_number(places, provider)], &found, fails);
        add_to(&all, &found, fails);
        output_put(now->out, case_record(pair, &found));
    }
    for (size_t i = 0; count > 1 && i < count; i++) {
        output_put(now->out, summary_record(&each[i], threshold));
    }
    output_put(now->out, summary_record(&all, threshold));
    now->any_bad = all.failing > 0;
    record_drop(places);
    free(each);
}

/* A check that compared nothing must not pass. */
static bool has_verdict(const request *asked, const case_pairs *pairs, fault *why) {
    bool shared = false;
    for (const case_pair *pair = pairs->items; pair < pairs->items + pairs->count; pair++) {
        const bool both = pair->side[0].count && pair->side[1].count;
        if (both && judge_case(pair, 0).is <= VERDICT_BROKEN) {
            return true;
        }
        shared |= both;
    }
    return refuse(why, "%s and %s %s", asked->files[0], asked->files[1],
                  shared
                      ? "have no case that both timed; checks and emulated runs have no times"
                      : "have no case in common: run both with the same tasks, sizes and formats");
}

static bool run(session *now, fault *why) {
    request *asked = &now->asked;
    if (asked->file_count != 2) {
        return refuse(why, "compare needs two files of results, as --out FILE writes them");
    }
    request_default(asked, FLAG_FAIL_ON, "slower,broken");
    double threshold;
    record_list files[2] = {{0}, {0}};
    bool ok = read_threshold(asked->word[FLAG_THRESHOLD], &threshold, why) &&
              read_file(asked->files[0], &files[0], why) &&
              read_file(asked->files[1], &files[1], why);
    case_pairs pairs = ok ? case_pairs_of(files) : (case_pairs){0};
    ok = ok && has_verdict(asked, &pairs, why) && session_open_output(now, why);
    if (ok) {
        output_put(now->out, files_record(asked, files, &pairs));
        put_verdicts(now, &pairs, threshold);
    }
    case_pairs_free(&pairs);
    record_list_free(&files[0]);
    record_list_free(&files[1]);
    return ok;
}

const command command_compare = {
    .name = "compare",
    .summary = "Two saved runs: is each case faster, slower, the same or unclear?",
    .details = "Holds the second file, B, against the first, A. A case is faster or slower if it "
               "changed by more than its noise and by more than --threshold (5), and the same if "
               "it surely changed by less. The exit status is 1 if a case is slower, or is wrong "
               "or failed in B; --fail-on names other verdicts.",
    .examples = "before.jsonl after.jsonl\n"
                "main.jsonl branch.jsonl --threshold 3 --fail-on slower,broken,missing -o md",
    .flags = FLAGS_OF_LISTING | FLAG_RANGE(FLAG_THRESHOLD, FLAG_FAIL_ON),
    .layout = &view_verdicts,
    .takes_files = true,
    .run = run,
};
