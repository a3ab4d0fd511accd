/* Small files that are read whole. */
#pragma once

#include "tools/report/text.h"

/* The file's bytes, up to one more than `most`, so that the caller can refuse a larger file. On
 * failure `why` names the file. */
bool text_file_read(const char *path, size_t most, text *bytes, fault *why);

/* A copy to free, without a byte order mark; NULL if it is not text. Of UTF-16, all but ASCII
 * becomes question marks. */
char *text_decode(const char *bytes, size_t length);
