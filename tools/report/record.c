#include "tools/report/record.h"

#include "tools/report/text.h"

#include <json-c/json.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static void set(record *out, const char *key, json_object *value) {
    must(json_object_object_add(out, key, value) == 0 ? out : NULL);
}

record *record_new(const char *type) {
    record *out = must(json_object_new_object());
    record_set_text(out, "type", type);
    return out;
}

record *record_keep(record *in) { return json_object_get(in); }
record *record_copy(record *in) {
    record *out = NULL;
    json_object_deep_copy(in, &out, NULL);
    return must(out);
}

void record_drop(record *in) { json_object_put(in); }

void record_set_text(record *out, const char *key, const char *value) {
    set(out, key, value ? must(json_object_new_string(value)) : NULL);
}

void record_set_number(record *out, const char *key, double value) {
    if (!isfinite(value)) {
        set(out, key, NULL);
        return;
    }
    label digits = label_of("%.10g", value == 0 ? 0 : value); /* "-0" would be read back as 0 */
    /* As it is written, so that a saved record is shown as the live one was. */
    value = strtod(digits.text, NULL);
    /* This program keeps the C locale, but a library that it loads may not. */
    char *comma = strchr(digits.text, ',');
    if (comma) {
        *comma = '.';
    }
    set(out, key, must(json_object_new_double_s(value, digits.text)));
}

void record_set_count(record *out, const char *key, uint64_t value) {
    set(out, key, must(json_object_new_uint64(value)));
}

void record_set_size(record *out, const char *key, uint64_t value) {
    set(out, key, value ? must(json_object_new_uint64(value)) : NULL);
}

void record_set_flag(record *out, const char *key, bool value) {
    set(out, key, must(json_object_new_boolean(value)));
}

void record_copy_field(record *out, record *from, const char *key) {
    json_object *value;
    if (json_object_object_get_ex(from, key, &value)) {
        json_object_object_add(out, key, json_object_get(value));
    }
}

void record_defuse(record *item) {
    json_object_object_foreach(item, key, value) {
        text words = {0};
        if (value && json_object_get_type(value) >= json_type_object) {
            text_add(&words, "%s", json_object_get_string(value));
            text_defuse(&words);
            record_set_text(item, key, text_of(&words));
        }
        text_free(&words);
    }
}

const char *record_text(record *in, const char *key) {
    const char *value = json_object_get_string(json_object_object_get(in, key));
    return value ? value : "";
}

double record_number(record *in, const char *key) {
    json_object *value = json_object_object_get(in, key);
    return value ? json_object_get_double(value) : NAN;
}

bool record_flag(record *in, const char *key) {
    return json_object_get_boolean(json_object_object_get(in, key));
}

bool record_is(record *in, const char *key, const char *value) {
    return strcmp(record_text(in, key), value) == 0;
}

bool record_same(record *a, record *b, const char *key) {
    return json_object_equal(json_object_object_get(a, key), json_object_object_get(b, key));
}

const char *record_json(record *in) {
    const int form = JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE;
    return must((void *)json_object_to_json_string_ext(in, form));
}
