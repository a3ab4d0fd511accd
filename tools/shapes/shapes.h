/* Reads a list of GEMM shapes: benchdnn's problems, or a table of M, N and K. */
#pragma once

#include "tools/report/text.h"

#include <stdint.h>

enum { SHAPES_MOST_BYTES = 4 << 20, SHAPES_MOST = 10000, SHAPES_MOST_FILES = 256 };
enum { SHAPES_MOST_SIZE = INT32_MAX };

typedef struct {
    size_t m, n, k;
    label note; /* its name, and how it differs from what the file asks for */
} listed_shape;

/* Starts as {0}. A shape that is listed again is kept once. */
typedef struct {
    listed_shape *shapes;
    size_t count;
    size_t listed, files; /* so far, with the repeats */
    size_t depth;         /* of the file being read */
    bool has_options;     /* of benchdnn's, which are not applied */
} shape_list;

/* Both give at least one shape. On failure `why` names the line and the cause. */
bool shapes_read(const char *path, shape_list *list, fault *why);
/* benchdnn's --batch names a file beside `path`, and is refused if that is NULL. */
bool shapes_parse(const char *bytes, size_t length, const char *path, shape_list *list, fault *why);
void shapes_free(shape_list *list);
