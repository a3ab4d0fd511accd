/* The JSON Lines file of --out. It is only ever appended to. */
#pragma once

#include "tools/report/record.h"
#include "tools/report/text.h"

/* A descriptor, or -1. A file that holds anything but records is refused, and left alone. */
int result_file_open(const char *path, fault *why);

/* Adds one line in one write, so that two writers do not mix theirs. Returns 0 or an errno. */
int result_file_append(int file, record *item);
