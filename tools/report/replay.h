/* Shows saved records again, as the commands that wrote them did. */
#pragma once

#include "tools/report/output.h"
#include "tools/report/result_file.h"

/* May change the records, to suit the format. False if a write failed. */
bool replay(const record_list *records, const output_format *format, FILE *stream, fault *why);

/* Refuses records that the format cannot hold. */
bool replay_accepts(const record_list *records, const output_format *format, fault *why);
