/* One figure, as an SVG that needs nothing outside it. It is drawn from the top down.
 *
 * Every label is given the width that was reserved for it, so that a viewer's own fonts cannot make
 * two overlap. In a predicted figure, bars are hatched, lines dashed and points hollow. */
#pragma once

#include "tools/html/entries.h"

#include <stdio.h>

typedef uint32_t colour; /* 0xRRGGBB */

enum { INK = 0x1b2430, MUTED = 0x5a6572, GREY = 0x8d96a0, RULE = 0xe3e7eb, WHITE = 0xffffff };
/* Okabe and Ito's, which stay apart for colour-blind readers. */
enum { BLUE = 0x0072b2, RED = 0xd55e00, GREEN = 0x009e73 };
enum { PINK = 0xcc79a7, ORANGE = 0xe69f00, SKY = 0x56b4e9 };

enum {
    CANVAS_WIDTH = 1080,
    LEFT = 24,
    RIGHT = CANVAS_WIDTH - LEFT,
    SMALL_LINE = 16,
    MOST_SERIES = 6
};

/* Mixed with that share of white. */
colour colour_tint(colour base, double white);
/* A colour for each of up to MOST_SERIES groups. The usual providers always get the same. */
void colour_series(groups series, const char *key, colour *out);

typedef struct {
    double x, y, width, height;
} box;

typedef struct {
    pool *memory;
    const char *name; /* unique in the page */
    bool predicted;
    double y;            /* all above it is drawn */
    const char *title;   /* these two are set by canvas_head */
    const char *subject; /* what tells it from the others of its kind */
    const entry *lead;
    FILE *body;
    char *bytes;
    size_t length;
    box *labels;
    size_t label_count;
    double legend_x;
} canvas;

void canvas_open(canvas *c, const char *name, pool *memory);
/* Writes the figure, unless `out` is NULL. */
void canvas_close(canvas *c, FILE *out);

/* The title, what it shows, and the source of `lead`, which every row must share. */
void canvas_head(canvas *c, const entry *lead, const char *title, const char *subject);
/* Small print from `x` to the right edge, its first line at `y`. Returns how many lines it took. */
int canvas_wrap(canvas *c, double x, double y, int most_lines, const char *words);
/* The same, as a paragraph at the foot. */
void canvas_note(canvas *c, const char *words);
/* Notes on the rows' marks and stand-ins. */
void canvas_caveats(canvas *c, rows shown);
/* The first `most` groups. `left_out` gains a phrase if there were more, for canvas_left_out. */
groups first_groups(groups all, size_t most, const char *noun, text *left_out);
void canvas_left_out(canvas *c, text *left_out);

typedef enum { AT_START, AT_MIDDLE, AT_END } anchor;

typedef struct {
    double size; /* 13 if 0 */
    colour ink;  /* INK if 0 */
    anchor align;
    bool bold;
    double room; /* a wider text loses its middle; 0 for no limit */
} pen;

#define PEN(...) ((pen){__VA_ARGS__})

double text_width(pen style, const char *words);
/* `y` is the middle of the line. Returns the width. */
double canvas_text(canvas *c, double x, double y, pen style, const char *words);
/* Draws it only if it touches no other label, and no edge. */
bool canvas_try_text(canvas *c, double x, double y, pen style, const char *words);

/* Decoration, which looks the same whatever the source. */
void canvas_rect(canvas *c, box at, colour fill);
void canvas_rule(canvas *c, double x1, double y1, double x2, double y2, colour ink, bool dotted);

/* Data. `tip` shows under the pointer, and may be NULL. */
typedef enum { CIRCLE, SQUARE, TRIANGLE, DIAMOND, WEDGE, BOW, SHAPES } shape;
void canvas_bar(canvas *c, box at, colour fill, colour edge, const char *tip);
void canvas_line(canvas *c, const double (*points)[2], size_t count, colour ink);
void canvas_point(canvas *c, double x, double y, shape form, colour ink, const char *tip);
void canvas_interval(canvas *c, double x1, double x2, double y);

/* A legend's items flow from the left. This makes room for one, and returns its symbol's place. */
box canvas_legend_item(canvas *c, const char *words);
void canvas_legend_end(canvas *c);
