/* What surrounds every figure: its head, source, legend and small print. */
#include "tools/html/canvas.h"
#include "tools/html/markup.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { LEGEND_LINE = 22 };

void canvas_open(canvas *c, const char *name, pool *memory) {
    *c = (canvas){.memory = memory, .name = name, .legend_x = LEFT};
    c->body = must(open_memstream(&c->bytes, &c->length));
}

static void draw_badge(canvas *c, const entry *lead) {
    const char *words = c->predicted                           ? "PREDICTED"
                        : field_is(lead, "source", "measured") ? "MEASURED"
                        : field_is(lead, "source", "imported") ? "IMPORTED"
                                                               : "SOURCE UNKNOWN";
    const pen style = {.bold = true, .align = AT_MIDDLE, .ink = c->predicted ? INK : WHITE};
    const double width = text_width(style, words) + 24;
    fprintf(c->body,
            "<rect x=\"%.1f\" y=\"18\" width=\"%.1f\" height=\"26\" rx=\"4\" fill=\"#%06x\" "
            "stroke=\"#%06x\"%s/>\n",
            RIGHT - width, width, c->predicted ? 0xffe9a3 : INK, INK,
            c->predicted ? " stroke-dasharray=\"4 3\"" : "");
    canvas_text(c, RIGHT - width / 2, 31, style, words);
}

void canvas_head(canvas *c, const entry *lead, const char *title, const char *subject) {
    c->lead = lead;
    c->predicted = field_is(lead, "source", "predicted");
    c->title = title;
    c->subject = subject;
    canvas_text(c, LEFT, 31, PEN(.size = 21, .bold = true, .room = RIGHT - LEFT - 170), title);
    canvas_text(c, LEFT, 58, PEN(.size = 14, .ink = MUTED, .room = RIGHT - LEFT),
                pool_text(c->memory, "%s · %s", subject, field(lead, "@origin")));
    draw_badge(c, lead);
    c->y = 78;
}

int canvas_wrap(canvas *c, double x, double y, int most_lines, const char *words) {
    enum { SIZE = 12 };
    int lines = 0;
    for (; *words; lines++) {
        size_t length =
            lines + 1 < most_lines ? markup_head(words, (RIGHT - x) / SIZE, false) : strlen(words);
        const char *space = words[length] ? memrchr(words, ' ', length) : NULL;
        length = space && space > words ? (size_t)(space - words) : length;
        canvas_text(c, x, y + SMALL_LINE * lines,
                    PEN(.size = SIZE, .ink = MUTED, .room = RIGHT - x),
                    pool_text(c->memory, "%.*s", (int)length, words));
        words += length + strspn(words + length, " ");
    }
    return lines;
}

void canvas_note(canvas *c, const char *words) {
    c->y += SMALL_LINE * canvas_wrap(c, LEFT, c->y + 9, 4, words);
}

static bool has_note(const entry *row) { return *field(row, "note") && !is_bad(row); }

void canvas_caveats(canvas *c, rows shown) {
    enum { MOST_NOTES = 3 };
    static const char *const marks[][2] = {
        {"missed_amx", "did not use AMX"},
        {"contended", "had a contended peak, which flatters MFU"},
        {"region_bound", "spent over a quarter of the time opening a parallel region"},
        {"noisy", "had an interval wider than 10%"},
    };
    text words = {0};
    for (size_t i = 0; i < COUNT_OF(marks); i++) {
        const size_t count = rows_flagged(shown, marks[i][0]);
        if (count && shown.count > 1) {
            text_item(&words, "; ", "%zu %s", count, marks[i][1]);
        } else if (count) {
            text_item(&words, ", and ", "%s", marks[i][1]);
        }
    }
    if (words.length) {
        const label opening =
            shown.count > 1 ? label_of("Of %zu cases,", shown.count) : label_of("This case");
        canvas_note(c, pool_text(c->memory, "%s %s.", opening.text, words.data));
    }
    text_free(&words);
    const groups notes = group_by(rows_if(shown, has_note), KEYS("provider", "format"));
    for (size_t i = 0; i < notes.count && i < MOST_NOTES; i++) {
        const entry *row = *notes.at[i].at;
        text_item(&words, " ", "%.40s, %.40s: %.200s.", field(row, "provider"),
                  field(row, "format"), field(row, "note"));
    }
    if (notes.count > MOST_NOTES) {
        text_add(&words, " The records have more such notes.");
    }
    canvas_note(c, pool_take(c->memory, &words));
}

groups first_groups(groups all, size_t most, const char *noun, text *left_out) {
    if (all.count > most) {
        text_item(left_out, ", ", "%s", label_count((long long)(all.count - most), noun).text);
        all.count = most;
    }
    return all;
}

void canvas_left_out(canvas *c, text *left_out) {
    if (left_out->length) {
        canvas_note(c, pool_text(c->memory, "Left out for want of room: %s.", left_out->data));
    }
    text_free(left_out);
}

box canvas_legend_item(canvas *c, const char *words) {
    const pen style = {.room = 300};
    const double width = 20 + text_width(style, words);
    if (c->legend_x + width > RIGHT) {
        canvas_legend_end(c);
    }
    const box symbol = {c->legend_x, c->y + 4, 14, 14};
    canvas_text(c, symbol.x + 20, symbol.y + 7, style, words);
    c->legend_x += width + 16;
    return symbol;
}

void canvas_legend_end(canvas *c) {
    c->legend_x = LEFT;
    c->y += LEGEND_LINE;
}

static void note_prediction(canvas *c) {
    const double error =
        fmax(number(c->lead, "validation_error"), number_in(c->lead->context, "validation_error"));
    canvas_note(c,
                pool_text(c->memory, "Predicted by a timing model: nothing here was measured.%s%s",
                          error >= 0
                              ? label_of(" Its median error on published one-core GEMMs is %.1f%%.",
                                         100 * error)
                                    .text
                              : "",
                          number(c->lead, "threads") > 1 ? " Many cores are less certain." : ""));
}

static void write_svg(const canvas *c, FILE *out) {
    const double height = ceil(c->y + 16);
    fprintf(out,
            "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 %d %.0f\" width=\"%d\" "
            "height=\"%.0f\" role=\"img\" font-family=\"Helvetica, Arial, 'Liberation Sans', "
            "sans-serif\" text-rendering=\"geometricPrecision\" aria-label=\"",
            CANVAS_WIDTH, height, CANVAS_WIDTH, height);
    markup_text(
        out, pool_text(c->memory, "%s. %s: %s", field(c->lead, "@origin"), c->title, c->subject));
    fputs("\">\n", out);
    if (c->predicted) {
        fprintf(
            out,
            "<defs><pattern id=\"%s-hatch\" width=\"5\" height=\"5\" "
            "patternUnits=\"userSpaceOnUse\" patternTransform=\"rotate(45)\"><rect "
            "width=\"1.6\" height=\"5\" fill=\"#fff\" fill-opacity=\".75\"/></pattern></defs>\n",
            c->name);
    }
    fprintf(out, "<rect width=\"%d\" height=\"%.0f\" fill=\"#fff\"/>\n", CANVAS_WIDTH, height);
    fwrite(c->bytes, 1, c->length, out);
    fputs("</svg>\n", out);
}

void canvas_close(canvas *c, FILE *out) {
    if (c->predicted) {
        note_prediction(c);
    }
    must(fclose(c->body) == 0 ? c : NULL);
    if (out) {
        write_svg(c, out);
    }
    free(c->bytes);
    free(c->labels);
}
