/* Between shapes.c and the reader of each format. */
#pragma once

#include "tools/shapes/shapes.h"

/* Adds one of `batch` like matrices. */
bool shapes_add(shape_list *list, size_t m, size_t n, size_t k, size_t batch, const char *name,
                fault *why);
/* Adds the shapes of another file, which may have none. */
bool shapes_include(const char *path, shape_list *list, fault *why);

/* Reads the digits at `*at`, and moves past them. Gives 0 if there are none, or too many. */
size_t shapes_take_size(const char **at);

bool looks_like_benchdnn(const char *content);
bool shapes_from_benchdnn(const char *content, const char *path, shape_list *list, fault *why);
bool shapes_from_table(const char *content, shape_list *list, fault *why);
