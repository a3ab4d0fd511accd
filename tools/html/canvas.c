/* Labels and shapes. */
#include "tools/html/canvas.h"

#include "tools/html/markup.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

colour colour_tint(colour base, double white) {
    colour mixed = 0;
    for (int shift = 0; shift < 24; shift += 8) {
        const double part = base >> shift & 0xff;
        mixed |= (colour)lround(part + white * (0xff - part)) << shift;
    }
    return mixed;
}

void colour_series(groups series, const char *key, colour *out) {
    static const colour palette[MOST_SERIES] = {BLUE, RED, GREEN, PINK, ORANGE, SKY};
    static const char *const usual[] = {"native", "onednn", "onednn-fused"};
    bool taken[MOST_SERIES] = {false};
    for (size_t i = 0; i < series.count; i++) {
        out[i] = 0;
        for (size_t at = 0; at < COUNT_OF(usual); at++) {
            if (field_is(*series.at[i].at, key, usual[at])) {
                out[i] = palette[at];
                taken[at] = true;
            }
        }
    }
    for (size_t i = 0; i < series.count; i++) {
        for (size_t at = 0; at < MOST_SERIES && !out[i]; at++) {
            out[i] = taken[at] ? 0 : palette[at];
            taken[at] = true;
        }
    }
}

static double size_of(pen style) { return style.size > 0 ? style.size : 13; }

double text_width(pen style, const char *words) {
    const double width = size_of(style) * markup_width(words, strlen(words), style.bold);
    return style.room > 0 ? fmin(width, style.room) : width;
}

/* Names that differ often do so at the end, so the middle goes. */
static const char *fitted(canvas *c, pen style, const char *words) {
    const double ems = style.room / size_of(style);
    if (style.room <= 0 || markup_width(words, strlen(words), style.bold) <= ems) {
        return words;
    }
    const size_t head = markup_head(words, 0.6 * (ems - 1), style.bold);
    const size_t tail = markup_tail(words, 0.4 * (ems - 1), style.bold);
    return pool_text(c->memory, "%.*s…%s", (int)head, words, words + strlen(words) - tail);
}

static box box_of(double x, double y, pen style, const char *words) {
    const double width = text_width(style, words), height = 1.25 * size_of(style);
    return (box){x - width * style.align / 2, y - height / 2, width, height};
}

double canvas_text(canvas *c, double x, double y, pen style, const char *words) {
    if (!words[strspn(words, " \t\r\n")]) {
        return 0;
    }
    const char *shown = fitted(c, style, words);
    const box at = box_of(x, y, style, shown);
    c->labels = must_grow(c->labels, c->label_count, sizeof *c->labels);
    c->labels[c->label_count++] = at;
    fprintf(c->body,
            "<text x=\"%.1f\" y=\"%.1f\" font-size=\"%g\" fill=\"#%06x\"%s textLength=\"%.1f\" "
            "lengthAdjust=\"spacingAndGlyphs\">",
            at.x, y + 0.35 * size_of(style), size_of(style), style.ink ? style.ink : INK,
            style.bold ? " font-weight=\"bold\"" : "", at.width);
    markup_text(c->body, shown);
    fputs("</text>\n", c->body);
    return at.width;
}

bool canvas_try_text(canvas *c, double x, double y, pen style, const char *words) {
    const double gap = 4;
    const box a = box_of(x, y, style, words);
    for (size_t i = 0; i < c->label_count; i++) {
        const box b = c->labels[i];
        if (a.x < b.x + b.width + gap && b.x < a.x + a.width + gap && a.y < b.y + b.height &&
            b.y < a.y + a.height) {
            return false;
        }
    }
    return a.x >= gap && a.x + a.width <= CANVAS_WIDTH - gap &&
           canvas_text(c, x, y, style, words) > 0;
}

static void begin_rect(canvas *c, box at) {
    fprintf(c->body, "<rect x=\"%.1f\" y=\"%.1f\" width=\"%.1f\" height=\"%.1f\"", at.x, at.y,
            at.width, at.height);
}

static void end_shape(canvas *c, const char *tag, const char *tip) {
    if (!tip) {
        fputs("/>\n", c->body);
        return;
    }
    fputc('>', c->body);
    markup_element(c->body, "title", tip);
    fprintf(c->body, "</%s>\n", tag);
}

void canvas_rect(canvas *c, box at, colour fill) {
    begin_rect(c, at);
    fprintf(c->body, " fill=\"#%06x\"/>\n", fill);
}

void canvas_rule(canvas *c, double x1, double y1, double x2, double y2, colour ink, bool dotted) {
    fprintf(c->body, "<path d=\"M%.1f %.1fL%.1f %.1f\" stroke=\"#%06x\"%s/>\n", x1, y1, x2, y2, ink,
            dotted ? " stroke-dasharray=\"2 3\"" : "");
}

void canvas_bar(canvas *c, box at, colour fill, colour edge, const char *tip) {
    begin_rect(c, at);
    fprintf(c->body, " class=\"bar\" fill=\"#%06x\"", fill);
    if (c->predicted) {
        fputs("/>\n", c->body);
        begin_rect(c, at);
        fprintf(c->body, " fill=\"url(#%s-hatch)\" stroke=\"#%06x\" stroke-width=\".8\"", c->name,
                edge);
    }
    end_shape(c, "rect", tip);
}

void canvas_line(canvas *c, const double (*points)[2], size_t count, colour ink) {
    fputs("<polyline points=\"", c->body);
    for (size_t i = 0; i < count; i++) {
        fprintf(c->body, "%s%.1f,%.1f", i ? " " : "", points[i][0], points[i][1]);
    }
    fprintf(c->body, "\" fill=\"none\" stroke=\"#%06x\" stroke-width=\"2\"%s/>\n", ink,
            c->predicted ? " stroke-dasharray=\"7 4\"" : "");
}

void canvas_point(canvas *c, double x, double y, shape form, colour ink, const char *tip) {
    static const char *const outlines[SHAPES] = {
        [CIRCLE] = "m-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0",
        [SQUARE] = "m-3.5-3.5h7v7h-7",
        [TRIANGLE] = "m0-5l4.5 8h-9",
        [DIAMOND] = "m0-5l5 5l-5 5l-5-5",
        [WEDGE] = "m0 5l4.5-8h-9",
        [BOW] = "m-4-4l8 8v-8l-8 8",
    };
    fprintf(c->body, "<path class=\"point\" d=\"M%.1f %.1f%sz\" stroke=\"#%06x\" ", x, y,
            outlines[form], ink);
    if (c->predicted) {
        fputs("fill=\"#fff\" fill-opacity=\".7\" stroke-width=\"1.5\"", c->body);
    } else {
        fprintf(c->body, "fill=\"#%06x\" fill-opacity=\".75\"", ink);
    }
    end_shape(c, "path", tip);
}

void canvas_interval(canvas *c, double x1, double x2, double y) {
    if (fabs(x2 - x1) >= 1) {
        fprintf(c->body,
                "<path d=\"M%.1f %.1fv8m0-4H%.1fm0-4v8\" fill=\"none\" stroke=\"#%06x\"/>\n", x1,
                y - 4, x2, INK);
    }
}
