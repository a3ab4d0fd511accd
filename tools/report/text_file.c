#include "tools/report/text_file.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool text_file_read(const char *path, size_t most, text *bytes, fault *why) {
    *bytes = (text){0};
    FILE *file = fopen(path, "rbe");
    if (!file) {
        return refuse(why, "%s: %s", path, strerror(errno));
    }
    bytes->data = must_allocate(most + 2, 1);
    bytes->length = fread(bytes->data, 1, most + 1, file);
    const bool read = !ferror(file) || refuse(why, "%s: %s", path, strerror(errno));
    fclose(file);
    if (!read) {
        text_free(bytes);
    }
    return read;
}

char *text_decode(const char *bytes, size_t length) {
    char *out = must_allocate(length + 1, 1), *end = out;
    if (length >= 2 && (memcmp(bytes, "\xff\xfe", 2) == 0 || memcmp(bytes, "\xfe\xff", 2) == 0)) {
        const size_t low = bytes[0] == '\xfe';
        for (size_t i = 2; i + 1 < length; i += 2) {
            *end++ = bytes[i + 1 - low] == 0 && isascii(bytes[i + low]) ? bytes[i + low] : '?';
        }
    } else {
        const size_t mark = length >= 3 && memcmp(bytes, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
        end = mempcpy(out, bytes + mark, length - mark);
    }
    if (out + strlen(out) != end) {
        free(out);
        return NULL;
    }
    return out;
}
