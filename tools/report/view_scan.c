/* The scan's variants and attention, the whole models, and what follows for the gap between them.
 */
#include "tools/report/section.h"
#include "tools/report/views.h"

#include <amx/scan.h>
#include <math.h>
#include <stdlib.h>

static void add_figure(table *grid, const char *format, int decimals, double value) {
    table_add(grid, isfinite(value) ? label_of("%.*f%s", decimals, value, format).text : "");
}

static bool is_scan(record *row) { return amx_scan_variant_find(record_text(row, "kernel"), NULL); }

/* The first of the rows before `index` with the same values of both keys; or the latest of them. */
static record *earlier(const section *part, size_t index, const char *a, const char *b,
                       bool latest) {
    record *found = NULL;
    for (size_t i = 0; i < index && (latest || !found); i++) {
        if (record_same(part->rows[i], part->rows[index], a) &&
            record_same(part->rows[i], part->rows[index], b)) {
            found = part->rows[i];
        }
    }
    return found;
}

/* The power of the tokens by which the time has grown since the size before. */
static double growth(const section *part, size_t index) {
    record *row = part->rows[index], *before = earlier(part, index, "model", "label", true);
    return before ? log(record_number(row, "seconds") / record_number(before, "seconds")) /
                        log(record_number(row, "tokens") / record_number(before, "tokens"))
                  : NAN;
}

static void add_row(table *grid, const section *part, size_t index, bool blocks) {
    record *row = part->rows[index];
    const double flops = record_number(row, "flops"), roof = record_number(row, "roof_gflops");
    const double rate = flops / record_number(row, "seconds") / 1e9;
    const double seconds = record_number(row, blocks ? "model_seconds" : "seconds");
    const bool opens = !index || !record_same(row, part->rows[index - 1], "tokens");
    table_add(grid, opens ? record_text(row, "tokens") : "");
    table_add(grid, record_text(row, "model"));
    table_add(grid, is_scan(row) ? record_text(row, "kernel") : "attention");
    table_add(grid, !record_is(row, "status", "ok") ? record_text(row, "status")
                    : isfinite(seconds)             ? label_seconds(seconds).text
                                                    : "");
    if (blocks) {
        add_figure(grid, "", 0, 100 * record_number(row, "mixer_share"));
        add_figure(grid, "", 2, flops * record_number(row, "layers") / 1e9);
    } else {
        result_add_speedup(grid, row, earlier(part, index, "model", "tokens", false));
    }
    add_figure(grid, "", 1, growth(part, index));
    add_figure(grid, "", record_number(row, "intensity") < 10 ? 2 : 0,
               record_number(row, "intensity"));
    add_figure(grid, "", rate < 10 ? 1 : 0, rate);
    add_figure(grid, "", 0, roof);
    result_add_percent(grid, row, "mfu", true);
}

static void show_table(page *out, const section *part, bool blocks) {
    static const char *const titles[] = {"growth", "FLOP/B", "GFLOP/s", "roof", "MFU %"};
    table grid = {0};
    table_add_column(&grid, "", "tokens", ALIGN_RIGHT);
    table_add_column(&grid, "", "model", ALIGN_LEFT);
    table_add_column(&grid, "", "mixer", ALIGN_LEFT);
    table_add_column(&grid, "", "time", ALIGN_RIGHT);
    table_add_column(&grid, "", blocks ? "mixer %" : "speed-up", ALIGN_RIGHT);
    if (blocks) {
        table_add_column(&grid, "", "GFLOP", ALIGN_RIGHT);
    }
    for (size_t i = 0; i < COUNT_OF(titles); i++) {
        table_add_column(&grid, "", titles[i], ALIGN_RIGHT);
    }
    for (size_t i = 0; i < part->count; i++) {
        add_row(&grid, part, i, blocks);
        result_footnotes(out, part->rows[i], false);
    }
    page_gap(out);
    page_line(out, "", "%s",
              blocks ? "The whole model: a block's time, times the layers"
                     : "One layer's token mixer alone");
    page_table(out, &grid);
}

/* `first` is the slowest variant's gap, and `last` the fastest's, at one size. */
static void show_gap(page *out, record *first, record *last) {
    const bool ahead = record_number(last, "ratio_high") < 1;
    const bool behind = record_number(last, "ratio_low") > 1;
    text words = {0};
    text_add(&words, "%s. %s takes ",
             ahead    ? "The gap is closed"
             : behind ? "A gap remains"
                      : "Level within the noise",
             record_text(last, "model"));
    if (first != last) {
        text_add(&words, "%.2fx with %s and ", record_number(first, "ratio"),
                 record_text(first, "kernel"));
    }
    text_add(&words, "%.2fx with %s of %s's time; %.2fx is not the scan",
             record_number(last, "ratio"), record_text(last, "kernel"),
             record_text(last, "against"), record_number(last, "ratio_without_scan"));
    page_line(out, label_of("%s tokens", record_text(last, "tokens")).text, "%s", text_of(&words));
    text_free(&words);
}

static void show_gaps(page *out, record *const *gaps, size_t count) {
    if (count) {
        page_gap(out);
    }
    for (size_t first = 0, last; first < count; first = last + 1) {
        last = first;
        while (last + 1 < count && record_same(gaps[first], gaps[last + 1], "tokens") &&
               record_same(gaps[first], gaps[last + 1], "model") &&
               record_same(gaps[first], gaps[last + 1], "against")) {
            last++;
        }
        show_gap(out, gaps[first], gaps[last]);
    }
}

static void show(page *out, record *const *records, size_t count) {
    enum { MIXERS, BLOCKS, GAPS, KINDS };
    record **sorted = must_allocate(KINDS * count + 1, sizeof(record *));
    size_t counts[KINDS] = {0};
    for (size_t i = 0; i < count; i++) {
        const size_t kind = record_is(records[i], "type", "gap")     ? GAPS
                            : record_is(records[i], "task", "block") ? BLOCKS
                                                                     : MIXERS;
        sorted[kind * count + counts[kind]++] = records[i];
    }
    view_head(out);
    if (counts[MIXERS] && counts[BLOCKS]) {
        const section mixers = section_of(sorted, counts[MIXERS]);
        section blocks = section_of(sorted + count, counts[BLOCKS]);
        record *row = *blocks.rows;
        page_heading(out, label_of("%s, %s: batch %s, threads %s, %s weights",
                                   record_text(row, "format"), record_text(row, "sparsity"),
                                   record_text(row, "batch"), record_text(row, "threads"),
                                   record_text(row, "cache"))
                              .text);
        if (isfinite(record_number(row, "peak_gflops"))) {
            page_line(out, "", "The peak is %.0f GFLOP/s (%s), and memory gives %.1f GB/s",
                      record_number(row, "peak_gflops"), record_text(row, "peak_instruction"),
                      record_number(row, "bandwidth_gbs"));
        }
        show_table(out, &mixers, false);
        show_table(out, &blocks, true);
        show_gaps(out, sorted + GAPS * count, counts[GAPS]);
        blocks.keys[0] = "model";
        section_show_counters(out, &blocks);
        page_footnote(out, "growth", "time goes as tokens to this power, since the size before");
        page_footnote(out, "FLOP/B",
                      "over the least traffic, and a write and a read of each tensor that the "
                      "variant materialises. The scan's exp counts nothing");
        page_footnote(out, "roof",
                      "GFLOP/s: the lower of the peak and FLOP/B times memory's bandwidth. Small "
                      "tensors stay in cache, and no scan can use a matrix unit");
    }
    view_failures(out, records, count);
    free(sorted);
}

const view view_scan = {"result", show};
