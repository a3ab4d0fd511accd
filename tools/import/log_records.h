/* Turns a log into records. docs/records.md lists their fields. */
#pragma once

#include "tools/import/log.h"
#include "tools/import/peaks.h"
#include "tools/import/sizes.h"

/* Whether any row could have an MFU, so that the peak is needed. */
bool log_needs_peak(const imported_log *log, const log_pass *pass, const log_peaks *peaks);

/* An `import` record, then an `op_time` for each op and a `result` for each row, heaviest first. */
void log_put_records(output *out, const imported_log *log, const log_pass *pass,
                     const log_peaks *peaks);

/* A `result` with the fields of an imported one, which has those that `from` has too. */
record *log_result_from(record *from);
