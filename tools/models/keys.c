#include "tools/models/keys.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void key_fail(reader *r, const char *format, ...) {
    if (!r->failed) {
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(r->why->message, sizeof r->why->message, format, arguments);
        va_end(arguments);
    }
    r->failed = true;
}

static bool next_word(const char **words, label *word) {
    const size_t length = strcspn(*words, " ");
    *word = label_of("%.*s", (int)length, *words);
    *words += length + ((*words)[length] != '\0');
    return length > 0;
}

typedef struct {
    label key; /* "" if the type has none of the names */
    json_object *value, *usual;
    bool in_file;
} setting;

static setting look_up(const reader *r, const char *keys) {
    setting found = {0};
    json_object *usual, *value;
    for (label key; next_word(&keys, &key);) {
        if (!json_object_object_get_ex(r->defaults, key.text, &usual)) {
            continue;
        }
        const bool in_file = json_object_object_get_ex(r->file, key.text, &value);
        if (!*found.key.text || (in_file && !found.value)) {
            found.key = key;
            found.value = value;
        }
        found.usual = found.usual ? found.usual : usual;
        found.in_file |= in_file;
    }
    found.value = found.in_file ? found.value : found.usual;
    return found;
}

bool key_known(const reader *r, const char *keys) { return *look_up(r, keys).key.text; }

bool key_given(const reader *r, const char *keys) {
    const setting found = look_up(r, keys);
    return found.in_file && found.value;
}

json_object *key_value(const reader *r, const char *keys) { return look_up(r, keys).value; }

static void fail_kind(reader *r, const setting *found, const char *wanted) {
    key_fail(r, "\"%s\" must be %s, not %.40s", found->key.text, wanted,
             json_object_to_json_string_ext(found->value, JSON_C_TO_STRING_PLAIN));
}

static bool is_number(json_object *value) {
    return json_object_is_type(value, json_type_int) ||
           json_object_is_type(value, json_type_double);
}

static size_t length_of(json_object *list) {
    return json_object_is_type(list, json_type_array) ? json_object_array_length(list) : 0;
}

/* Some types list a size once for each layer. Anything else is left as it is. */
static json_object *same_in_every_layer(json_object *value) {
    for (size_t i = 1; i < length_of(value); i++) {
        if (!json_object_equal(json_object_array_get_idx(value, i),
                               json_object_array_get_idx(value, 0))) {
            return value;
        }
    }
    return length_of(value) ? json_object_array_get_idx(value, 0) : value;
}

static size_t size_of(reader *r, const setting *found, size_t otherwise) {
    if (!found->value) {
        return otherwise;
    }
    json_object *value = same_in_every_layer(found->value);
    const double number = is_number(value) ? json_object_get_double(value) : NAN;
    if (length_of(value)) {
        key_fail(r, "\"%s\" differs from layer to layer; --sizes can give one value",
                 found->key.text);
    } else if (!(number >= 0 && number <= MOST_MODEL_SIZE && number == floor(number))) {
        fail_kind(r, found, label_of("a whole number from 0 to %d", MOST_MODEL_SIZE).text);
    } else {
        return (size_t)number;
    }
    return otherwise;
}

size_t key_size(reader *r, const char *keys, size_t otherwise) {
    const setting found = look_up(r, keys);
    return size_of(r, &found, otherwise);
}

static size_t at_least_one(reader *r, const setting *found, size_t size, const char *remedy) {
    if (!size) {
        key_fail(r, "%s is %s%s",
                 *found->key.text ? label_of("\"%s\"", found->key.text).text : "a size",
                 !found->in_file ? "missing"
                 : found->value  ? "0"
                                 : "null",
                 remedy);
    }
    return size ? size : 1;
}

size_t key_needed(reader *r, const char *keys) {
    const setting found = look_up(r, keys);
    return at_least_one(r, &found, size_of(r, &found, 0), "");
}

size_t key_main_size(reader *r, model_size which, const char *keys, size_t otherwise) {
    if (r->sizes->given[which]) {
        return r->sizes->value[which];
    }
    setting found = look_up(r, keys);
    const bool telling = which != SIZE_KV_HEADS && which != SIZE_HEAD_DIM && which < SIZE_EXPERTS;
    if (telling && !found.in_file && r->borrowed) {
        found.value = NULL;
    }
    if (telling && found.value && !found.in_file) {
        text_item(&r->defaulted, ", ", "\"%s\"", found.key.text);
    }
    const size_t size = size_of(r, &found, otherwise);
    r->resized |= telling && found.usual && size != (size_t)json_object_get_int64(found.usual);
    return at_least_one(r, &found, size,
                        label_of("; add it, or give --sizes %s=N", size_name(which)).text);
}

double key_number(reader *r, const char *keys, double otherwise) {
    const setting found = look_up(r, keys);
    const double number = is_number(found.value) ? json_object_get_double(found.value) : NAN;
    if (number >= 0 && number <= 1e15) {
        return number;
    }
    if (found.value) {
        fail_kind(r, &found, "a number from 0 to 1e15");
    }
    return otherwise;
}

bool key_flag(reader *r, const char *keys, bool otherwise) {
    const setting found = look_up(r, keys);
    if (json_object_is_type(found.value, json_type_boolean) || is_number(found.value)) {
        return json_object_get_boolean(found.value);
    }
    if (found.value) {
        fail_kind(r, &found, "true or false");
    }
    return otherwise;
}

const char *key_text(reader *r, const char *keys) {
    const setting found = look_up(r, keys);
    if (json_object_is_type(found.value, json_type_string)) {
        return json_object_get_string(found.value);
    }
    if (found.value) {
        fail_kind(r, &found, "text");
    }
    return "";
}

json_object *key_list(reader *r, const char *keys) {
    const setting found = look_up(r, keys);
    if (found.value && !json_object_is_type(found.value, json_type_array)) {
        fail_kind(r, &found, "a list");
    } else if (length_of(found.value) > MOST_LAYERS) {
        key_fail(r, "\"%s\" lists more than %d layers", found.key.text, MOST_LAYERS);
    } else {
        return found.value;
    }
    return NULL;
}

bool list_has_number(json_object *list, size_t number) {
    for (size_t i = 0; i < length_of(list); i++) {
        if ((size_t)json_object_get_int64(json_object_array_get_idx(list, i)) == number) {
            return true;
        }
    }
    return false;
}

bool list_says(json_object *list, size_t index, const char *words) {
    const size_t length = length_of(list);
    const char *said =
        length ? json_object_get_string(json_object_array_get_idx(list, index % length)) : NULL;
    for (label word; said && next_word(&words, &word);) {
        if (strcmp(word.text, said) == 0) {
            return true;
        }
    }
    return false;
}

void key_unfold(reader *r, const char *key) {
    json_object *inner = json_object_get(json_object_object_get(r->file, key));
    if (json_object_is_type(inner, json_type_object)) {
        json_object_object_foreach(inner, name, value) {
            json_object_object_add(r->file, name, json_object_get(value));
        }
    }
    json_object_put(inner);
}
