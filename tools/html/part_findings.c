/* The page's opening: a few sentences for each machine, all worked out from the records. */
#include "tools/html/markup.h"
#include "tools/html/parts.h"

#include <math.h>

enum { MOST_ORIGINS = 4, MOST_PEERS = 3 };

static void write_item(FILE *out, text *sentence) {
    if (sentence->length) {
        markup_element(out, "li", sentence->data);
        fputc('\n', out);
    }
    text_free(sentence);
}

/* `explain` times one provider after another, so drift would pass for a speed-up. */
static bool is_comparable(const entry *row) {
    const bool apart = row->context && record_is(row->context, "command", "explain");
    return is_timed(row) && number(row, "seconds") > 0 && !apart;
}

static const char *brief_case(const entry *row, pool *memory) {
    return pool_text(memory, "%.40s %.40s, %s", field(row, "format"), field(row, "task"),
                     setting_words(row, memory));
}

typedef struct {
    size_t count, lost;
    double least;
    const entry *worst;
} tally;

/* The geometric mean of the speed-up of `ours` over `peer`; NaN if no case has both. */
static double speedup(groups cases, const char *ours, const char *peer, tally *sum) {
    double logs = 0, count = 0;
    for (size_t i = 0; i < cases.count; i++) {
        const entry *a = rows_find(cases.at[i], "@rival", ours);
        const entry *b = rows_find(cases.at[i], "@rival", peer);
        if (a && b) {
            const double ratio = number(b, "seconds") / number(a, "seconds");
            logs += log(ratio);
            count++;
            sum->count++;
            sum->lost += ratio < 1;
            sum->worst = ratio < sum->least ? a : sum->worst;
            sum->least = fmin(sum->least, ratio);
        }
    }
    return count > 0 ? exp(logs / count) : NAN;
}

static void compare(text *out, rows timed, const char *ours, const char *peer) {
    tally sum = {.least = INFINITY};
    text means = {0};
    for (size_t layer = 0; layer < LAYERS; layer++) {
        const rows level = rows_where(timed, "layer", layer_names[layer]);
        const double mean =
            speedup(group_by(level, KEYS(SETTING_KEYS, "task", "format")), ours, peer, &sum);
        if (isfinite(mean)) {
            text_item(&means, ", ", "%.2f× at the %s layer", mean, layer_names[layer]);
        }
    }
    if (sum.worst && means.length) {
        text_add(out, "The speed of %.100s over %.100s is %s (geometric means, of %s in all).",
                 ours, peer, means.data, label_count((long long)sum.count, "case").text);
    }
    if (sum.worst && out->length && sum.lost) {
        text_add(out, " It is the slower in %zu, at worst %.2f× (%.20s layer, %s).", sum.lost,
                 sum.least, field(sum.worst, "layer"), brief_case(sum.worst, timed.memory));
    }
    text_free(&means);
}

static bool is_plain(const entry *row) { return field_is(row, "@rival", field(row, "provider")); }

/* The first provider against each other one, with no variant or setting chosen. */
static void write_speedups(FILE *out, rows cases) {
    const rows timed = rows_if(rows_if(cases, is_comparable), is_plain);
    const groups rivals = group_by(timed, KEYS("@rival"));
    for (size_t i = 1; i < rivals.count && i <= MOST_PEERS; i++) {
        text sentence = {0};
        compare(&sentence, timed, field(*rivals.at[0].at, "@rival"),
                field(*rivals.at[i].at, "@rival"));
        write_item(out, &sentence);
    }
}

/* For rows that make no figure with a conclusion. */
static void write_best(FILE *out, rows cases) {
    const rows timed = rows_if(cases, is_timed);
    const entry *best = rows_highest(timed, "mfu");
    text sentence = {0};
    if (best) {
        text_add(&sentence, "The highest MFU of %s is %s: %.100s at the %.20s layer (%s).",
                 label_count((long long)timed.count, "case").text,
                 percent(number(best, "mfu")).text, field(best, "@rival"), field(best, "layer"),
                 brief_case(best, cases.memory));
    }
    write_item(out, &sentence);
}

static bool is_only_checked(const entry *row) {
    return field_is(row, "status", "ok") && !is_timed(row);
}

static void write_doubts(FILE *out, const page_rows *own) {
    const rows timed = rows_if(own->cases, is_timed);
    const size_t checked = rows_if(own->results, is_only_checked).count;
    const size_t unsupported = rows_where(own->cases, "status", "unsupported").count;
    const size_t contended = rows_flagged(timed, "contended"), noisy = rows_flagged(timed, "noisy");
    const rows amx = rows_where(timed, "isa", "amx");
    text words = {0};
    if (timed.count && field_is(*timed.at, "source", "predicted")) {
        text_item(&words, " ", "All of this comes from a timing model; none of it was measured.");
    } else if (timed.count && !amx.count && field_is(*timed.at, "source", "measured")) {
        text_item(&words, " ",
                  "None of this ran on AMX. A slower unit waits less for memory, so these figures "
                  "do not compare with the study's 60, 30 and 10%%.");
    }
    if (contended || noisy) {
        text_item(&words, " ", "Of %s, %zu had a contended peak and %zu a wide interval.",
                  label_count((long long)timed.count, "timed case").text, contended, noisy);
    }
    if (checked) {
        text_item(&words, " ", "Right, but without an MFU: %s.",
                  label_count((long long)checked, "case").text);
    }
    if (unsupported) {
        text_item(&words, " ", "Unsupported: %s.",
                  label_count((long long)unsupported, "case").text);
    }
    if (words.length) {
        markup_element(out, "p class=\"about\"", words.data);
    }
    text_free(&words);
}

static void write_origin(FILE *out, rows all) {
    const page_rows own = page_rows_of(all);
    fputs("<div class=\"finding\">\n<h3>", out);
    part_origin(out, *all.at);
    fputs("</h3>\n<ul>\n", out);
    const figure_kind *kind;
    for (size_t i = 0; (kind = figure_kind_at(i)); i++) {
        const groups found = kind->conclude ? kind->find(&own) : (groups){0};
        text sentence = {0};
        if (found.count) {
            kind->conclude(&sentence, *found.at);
        }
        write_item(out, &sentence);
        /* A peer loses its points elsewhere, so it gets a sentence of its own. */
        if (kind == &figure_waterfall && found.count > 1 &&
            !field_is(*found.at[1].at, "provider", field(*found.at[0].at, "provider"))) {
            kind->conclude(&sentence, found.at[1]);
            write_item(out, &sentence);
        }
        if (kind == &figure_chain && !found.count) {
            write_best(out, own.cases);
        }
        if (kind == &figure_chain) {
            write_speedups(out, own.cases);
        }
    }
    fputs("</ul>\n", out);
    write_doubts(out, &own);
    fputs("</div>\n", out);
}

static bool is_about_a_case(const entry *row) {
    return field_is(row, "type", "result") || field_is(row, "type", "loss") ||
           field_is(row, "type", "roof") || field_is(row, "type", "remedy") ||
           field_is(row, "type", "op_time") || field_is(row, "type", "what_if");
}

static double timed_first(rows from) { return any_timed(from); }

void part_findings(FILE *out, const page_rows *from) {
    pool *memory = from->all.memory;
    const rows bad = rows_if(from->results, is_bad);
    if (bad.count) {
        const entry *row = *bad.at;
        markup_element(
            out, "p class=\"alarm\"",
            pool_text(memory,
                      "Wrong or failed: %zu of %s. The first is %.100s (%s), %.40s%s%.300s.",
                      bad.count, label_count((long long)from->results.count, "case").text,
                      field(row, "@rival"), brief_case(row, memory),
                      *field(row, "status") ? field(row, "status") : "without a status",
                      *field(row, "note") ? ": " : "", field(row, "note")));
    }
    const groups origins =
        groups_ranked(group_by(rows_if(from->all, is_about_a_case), KEYS("@origin")), timed_first);
    for (size_t i = 0; i < origins.count && i < MOST_ORIGINS; i++) {
        write_origin(out, origins.at[i]);
    }
    if (origins.count > MOST_ORIGINS) {
        fprintf(out, "<p class=\"about\">The figures and the table have %s.</p>\n",
                label_count((long long)(origins.count - MOST_ORIGINS), "more machine").text);
    }
    if (!origins.count) {
        part_absent(out, "amx-mfu chain");
    }
}
