/* Looks a model's settings up as transformers does: in the file, and then in its type's defaults.
 *
 * `keys` lists the names that one setting has in different types, with spaces between them. Only a
 * name that the type's defaults have is read, since its code ignores the others. A null in the file
 * is no value, and takes no default. A reader keeps its first fault, so callers check at the end.
 */
#pragma once

#include "tools/models/sizes.h"

#include <json-c/json.h>

typedef struct {
    json_object *file, *defaults;
    const given_sizes *sizes;
    bool borrowed;  /* the defaults are another type's, so its main sizes do not apply */
    text defaulted; /* the main sizes that the file leaves out */
    bool resized;   /* whether it has one that is not the default */
    bool failed;
    fault *why;
} reader;

PRINTF_LIKE(2) void key_fail(reader *r, const char *format, ...);

/* Whether the type has the setting, and whether the file itself gives it. */
bool key_known(const reader *r, const char *keys);
bool key_given(const reader *r, const char *keys);

/* These give `otherwise`, "" or NULL if there is no value. */
size_t key_size(reader *r, const char *keys, size_t otherwise);
double key_number(reader *r, const char *keys, double otherwise);
bool key_flag(reader *r, const char *keys, bool otherwise);
const char *key_text(reader *r, const char *keys);
json_object *key_value(const reader *r, const char *keys);
/* A size of at least 1. It fails, and gives 1, if there is none. */
size_t key_needed(reader *r, const char *keys);

/* A size that --sizes can give. It is needed if `otherwise` is 0. */
size_t key_main_size(reader *r, model_size which, const char *keys, size_t otherwise);

/* The list in the file, which is NULL if it has none. */
json_object *key_list(reader *r, const char *keys);
bool list_has_number(json_object *list, size_t number);
/* Whether the text at `index` is one of `words`. A short list repeats. */
bool list_says(json_object *list, size_t index, const char *words);

/* Reads the keys of an object within the file as if they stood beside it. */
void key_unfold(reader *r, const char *key);
