/* The parts of the page that are not figures. */
#pragma once

#include "tools/html/figures.h"

void part_findings(FILE *out, const page_rows *from);
void part_cases(FILE *out, const page_rows *from);
/* Each of these two writes a whole section, or nothing. */
void part_selftest(FILE *out, const page_rows *from);
void part_against(FILE *out, const page_rows *from);
#define SELFTEST_TYPES "selftest_step", "machine_file", "selftest_kernel"
/* Each run's machine, and an account of the records that no figure shows. */
void part_runs(FILE *out, const page_rows *from);

/* The row's origin, with its source as a badge like the one on a figure. */
void part_origin(FILE *out, const entry *row);
/* For a section without records. */
void part_absent(FILE *out, const char *command);
