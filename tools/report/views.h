/* The layouts of the commands' records, for people. */
#pragma once

#include "tools/report/output.h"

/* `result` records of one model, phase and format, with each problem's together. */
extern const view view_results;
/* `result` and `hazard` records: a count for each variant, then what was found. */
extern const view view_check;
/* The context, and `peak` records. */
extern const view view_machine;
/* `kernel` and `param` records. */
extern const view view_kernels;
/* `model` records, each followed by its `task` records. */
extern const view view_tasks;
/* One case's `result`, `loss`, `roof`, `remedy` and `op_time` records. */
extern const view view_explained;
/* `inference` records of one model, with each decode after its prefill. */
extern const view view_inferred;
/* Predicted `result` records that have measured figures beside them. */
extern const view view_against;
/* `what_if` records of one model, phase and format. */
extern const view view_what_if;
/* One log's `import`, `op_time` and `result` records; or the measured results of its shapes. */
extern const view view_imported;
/* `result` records of models' mixers and blocks at several sizes, and `gap` records. */
extern const view view_scan;
/* The self-test's own records: one view for each type. */
extern const view view_selftest_kernels, view_selftest_steps, view_machine_file;
/* `tuning` records of one model, phase and format. */
extern const view view_tuned;
/* `comparison_files`, then its `comparison` and `comparison_summary` records. */
extern const view view_verdicts;
/* `validation` records, then their `validation_summary` records. */
extern const view view_validation;

/* The machine, the clock and the error of a prediction. */
void view_predicted_head(page *out);
/* Opens a page with the CPU, the unit and the placement, unless it has been opened. */
void view_head(page *out);
/* Lists the first few wrong or failed results, each with the command that reruns it. */
void view_failures(page *out, record *const *rows, size_t count);
