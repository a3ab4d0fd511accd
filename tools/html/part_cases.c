/* The table of every result. assets/cases.js sorts, filters and pages it. */
#include "tools/html/markup.h"
#include "tools/html/parts.h"

#include <math.h>

enum { FIRST_ROWS = 25 };

/* A number's cell holds its exact value too, for sorting and saving. */
static void write_number(FILE *out, double value, const char *shown) {
    if (isfinite(value)) {
        fprintf(out, "<td data-v=\"%.10g\">%s</td>", value, shown);
    } else {
        fputs("<td></td>", out);
    }
}

static void write_figures(FILE *out, const entry *row) {
    const bool valid = field_is(row, "status", "ok") && !field_is(row, "source", "emulated");
    const double mfu = valid ? number(row, "mfu") : NAN;
    const double memory = valid ? number(row, "bandwidth_util") : NAN;
    const double seconds = valid ? number(row, "seconds") : NAN;
    const double rate = number(row, "flops") / seconds / 1e9;
    write_number(out, mfu, percent(mfu).text);
    write_number(out, memory, percent(memory).text);
    write_number(out, seconds, duration(seconds).text);
    write_number(out, rate,
                 label_of(rate < 1e3   ? "%.1f"
                          : rate < 1e9 ? "%.0f"
                                       : "%.3g",
                          rate)
                     .text);
}

static void write_remarks(FILE *out, const entry *row) {
    static const char *const marks[][2] = {
        {"less_certain", "less certain"}, {"missed_amx", "no AMX"}, {"contended", "contended"},
        {"region_bound", "region-bound"}, {"noisy", "noisy"},
    };
    text words = {0};
    for (size_t i = 0; i < COUNT_OF(marks); i++) {
        if (record_flag(row->item, marks[i][0])) {
            text_item(&words, "; ", "%s", marks[i][1]);
        }
    }
    if (*field(row, "note")) {
        text_item(&words, "; ", "%s", field(row, "note"));
    }
    markup_element(out, "td", text_of(&words));
    text_free(&words);
}

static void write_row(FILE *out, const entry *row, bool hidden) {
    static const char *const names[] = {"task", "format", "layer", "@rival"};
    fprintf(out, "<tr class=\"%s%s\"%s data-more=\"",
            field_is(row, "source", "predicted") ? "predicted" : "", is_bad(row) ? " bad" : "",
            hidden ? " hidden" : "");
    markup_text(out, field(row, "@origin"));
    fputs("&#10;Ran: ", out);
    markup_text(out, field(row, "impl"));
    fputs("&#10;Rerun: ", out);
    markup_text(out, field(row, "repro"));
    fputs("\">", out);
    write_number(out, (double)row->run, label_of("%zu", row->run).text);
    markup_element(out, "td", field(row, "source"));
    markup_element(out, "td", field(row, "@sizes"));
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        markup_element(out, "td", field(row, names[i]));
    }
    write_number(out, number(row, "threads"), label_of("%g", number(row, "threads")).text);
    markup_element(out, "td", field(row, "cache"));
    write_figures(out, row);
    markup_element(out, "td", field(row, "status"));
    write_remarks(out, row);
    fputs("</tr>\n", out);
}

void part_cases(FILE *out, const page_rows *from) {
    static const struct {
        const char *title, *number; /* the name of a number's column in CSV */
    } columns[] = {
        {"run", "run"},
        {"source", NULL},
        {"problem", NULL},
        {"task", NULL},
        {"format", NULL},
        {"layer", NULL},
        {"provider", NULL},
        {"threads", "threads"},
        {"cache", NULL},
        {"MFU", "mfu"},
        {"memory", "bandwidth_util"},
        {"time", "seconds"},
        {"GFLOP/s", "gflops"},
        {"status", NULL},
        {"notes", NULL},
    };
    if (!from->results.count) {
        part_absent(out, "amx-mfu chain");
        return;
    }
    fprintf(out,
            "<p class=\"about\">Click a heading to sort, and a row for the command that reruns it. "
            "Memory is the share of the bandwidth.</p>\n"
            "<div class=\"scroll\"><table data-page=\"%d\">\n<thead><tr>",
            FIRST_ROWS);
    for (size_t i = 0; i < COUNT_OF(columns); i++) {
        markup_element(out,
                       columns[i].number ? label_of("th data-number=\"%s\"", columns[i].number).text
                                         : "th",
                       columns[i].title);
    }
    fputs("</tr></thead>\n<tbody>\n", out);
    for (size_t i = 0; i < from->results.count; i++) {
        write_row(out, from->results.at[i], i >= FIRST_ROWS);
    }
    fputs("</tbody></table></div>\n", out);
}
