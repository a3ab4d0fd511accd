#include "tools/report/text_file.h"
#include "tools/shapes/readers.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

size_t shapes_take_size(const char **at) {
    size_t size = 0;
    for (; isdigit((unsigned char)**at); ++*at) {
        size = size > SHAPES_MOST_SIZE ? size : size * 10 + (size_t)(**at - '0');
    }
    return size > SHAPES_MOST_SIZE ? 0 : size;
}

bool shapes_add(shape_list *list, size_t m, size_t n, size_t k, size_t batch, const char *name,
                fault *why) {
    if (++list->listed > SHAPES_MOST) {
        return refuse(why, "more than %d shapes", SHAPES_MOST);
    }
    listed_shape *shape = list->shapes;
    size_t at = 0;
    while (at < list->count && (shape[at].m != m || shape[at].n != n || shape[at].k != k)) {
        at++;
    }
    if (at == list->count) {
        list->shapes = must_grow(list->shapes, list->count++, sizeof *shape);
        list->shapes[at] = (listed_shape){.m = m, .n = n, .k = k};
    }
    text note = {0};
    text_add(&note, "%s", list->shapes[at].note.text);
    if (batch > 1) {
        text_item(&note, "; ", "%s%sone matrix of a batch of %zu", name, *name ? ", " : "", batch);
    } else if (*name) {
        text_items_once(&note, "; ", name);
    }
    text_defuse(&note);
    /* A note is never cut, since that could split a character. */
    if (note.length < sizeof shape->note.text) {
        list->shapes[at].note = label_of("%s", text_of(&note));
    } else if (batch > 1 && !*list->shapes[at].note.text) {
        list->shapes[at].note = label_of("one matrix of a batch of %zu", batch);
    }
    text_free(&note);
    return true;
}

static bool add_bytes(const char *bytes, size_t length, const char *path, shape_list *list,
                      fault *why) {
    if (length > SHAPES_MOST_BYTES) {
        return refuse(why, "larger than %d MiB", SHAPES_MOST_BYTES >> 20);
    }
    char *content = text_decode(bytes, length);
    if (!content) {
        return refuse(why, "not text: save it as CSV");
    }
    const bool read = looks_like_benchdnn(content) ? shapes_from_benchdnn(content, path, list, why)
                                                   : shapes_from_table(content, list, why);
    free(content);
    if (!read) {
        text_defuse(&(text){why->message, strlen(why->message)});
    }
    return read;
}

bool shapes_include(const char *path, shape_list *list, fault *why) {
    if (++list->files > SHAPES_MOST_FILES) {
        return refuse(why, "more than %d files", SHAPES_MOST_FILES);
    }
    text bytes;
    fault cause;
    const bool read = text_file_read(path, SHAPES_MOST_BYTES, &bytes, why) &&
                      (add_bytes(bytes.data, bytes.length, path, list, &cause) ||
                       refuse(why, "%s: %s", path, cause.message));
    text_free(&bytes);
    return read;
}

#define NONE "no shapes: give rows of M, N and K, or benchdnn's problems, such as 32x64:64x128"

bool shapes_parse(const char *bytes, size_t length, const char *path, shape_list *list,
                  fault *why) {
    return add_bytes(bytes, length, path, list, why) && (list->count || refuse(why, NONE));
}

bool shapes_read(const char *path, shape_list *list, fault *why) {
    return shapes_include(path, list, why) && (list->count || refuse(why, "%s: " NONE, path));
}

void shapes_free(shape_list *list) {
    free(list->shapes);
    *list = (shape_list){0};
}
