/* The report as one HTML page that needs no network, and its figures as SVG. */
#pragma once

#include "tools/report/result_file.h"

#include <stdio.h>

/* A page's first bytes, by which an old one is known. */
#define HTML_OPENING "<!DOCTYPE html>\n<!-- Written by amx-mfu. -->\n"

void html_write(FILE *out, const record_list *records);

/* Writes the figure of that name as an SVG file; for "list", every figure's name and subject. */
bool html_write_figure(FILE *out, const record_list *records, const char *name, fault *why);

/* Whether a page may go there: nothing is replaced but an empty file or an earlier page. */
bool html_file_check(const char *path, fault *why);
/* Refuses a path that leads to `other`, which may be NULL. */
bool html_file_differs(const char *path, const char *other, fault *why);
/* An earlier page stays as it was unless the new one is whole. */
bool html_file_write(const char *path, const record_list *records, fault *why);
