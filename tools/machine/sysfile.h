/* Reads the small text files of /proc and /sys. */
#pragma once

#include "tools/report/text.h"

/* The first line of the file `name` in `folder`; empty if there is none. */
label sysfile_line(const char *folder, const char *name);

/* The number after `key`, on the first line that starts with it; NaN if there is none. An empty
 * key reads a file that holds just a number. */
double sysfile_number(const char *folder, const char *name, const char *key);
