/* -o jsonl: every record, one a line. */
#include "tools/report/output.h"

static void write_record(FILE *stream, record *item, long row) {
    (void)row;
    fprintf(stream, "%s\n", record_json(item));
}

const output_format output_jsonl = {.name = "jsonl", .write = write_record};
