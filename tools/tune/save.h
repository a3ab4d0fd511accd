/* Adding to a tuning file. What it holds is never changed: of two entries, the later counts. */
#pragma once

#include "tools/report/text.h"

#include <sys/types.h>

typedef struct {
    const char *path;
    int file;
    off_t end; /* of this writer's latest entry; -1 before the first */
} tuning_writer;

/* Makes the file if there is none. One that the library cannot read is refused, and left alone. */
bool tuning_writer_open(tuning_writer *out, const char *path, fault *why);
/* The entry is added whole, or not at all. */
bool tuning_writer_add(tuning_writer *out, const char *key, const char *settings,
                       const char *comment, fault *why);
void tuning_writer_close(tuning_writer *out);
