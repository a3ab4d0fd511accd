/* Users' text, made safe for HTML and SVG, and measured. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/* Writes text for an element or a quoted attribute. Bytes that XML cannot hold, and codes that turn
 * the direction of writing, become U+FFFD. A very long text is cut. */
void markup_text(FILE *out, const char *words);
/* <tag>words</tag>; `tag` may have attributes after a space. */
void markup_element(FILE *out, const char *tag, const char *words);

/* In ems of Helvetica or Arial. Beyond ASCII it is an estimate. */
double markup_width(const char *words, size_t length, bool bold);
/* How many bytes of the start, or of the end, fit in `ems`. No character is split. */
size_t markup_head(const char *words, double ems, bool bold);
size_t markup_tail(const char *words, double ems, bool bold);
