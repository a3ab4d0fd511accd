/* Machine files: one JSON object, of a name, a description and parameters. */
#include "tools/timing/fail.h"

#include <errno.h>
#include <json-c/json.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { LARGEST_FILE = 1 << 16 };

static const struct {
    const char *name, *json;
} built_in[] = {
#include "machines.inc"
};

const char *timing_machine_name(size_t index) {
    return index < sizeof built_in / sizeof *built_in ? built_in[index].name : NULL;
}

static bool read_text(json_object *value, const char *key, char *out, size_t size,
                      timing_fault *why) {
    if (!json_object_is_type(value, json_type_string)) {
        return timing_fail(why, "\"%s\" must be text in quotes", key);
    }
    const char *text = json_object_get_string(value);
    const size_t length = json_object_get_string_len(value);
    if (length >= size) {
        return timing_fail(why, "\"%s\" is longer than %zu bytes", key, size - 1);
    }
    for (size_t i = 0; i < length; i++) {
        if ((unsigned char)text[i] < ' ' || text[i] == 0x7f) {
            return timing_fail(why, "\"%s\" has a control character", key);
        }
    }
    memcpy(out, text, length + 1);
    return true;
}

static bool read_field(const char *key, json_object *value, timing_machine *out,
                       timing_fault *why) {
    if (strcmp(key, "name") == 0) {
        return read_text(value, key, out->name, sizeof out->name, why);
    }
    if (strcmp(key, "description") == 0) {
        return read_text(value, key, out->description, sizeof out->description, why);
    }
    const timing_parameter *parameter = timing_parameter_named(key);
    if (parameter == NULL) {
        return timing_fail(why, "no parameter is called \"%.64s\": docs/timing-model.md lists them",
                           key);
    }
    if (!json_object_is_type(value, json_type_double) &&
        !json_object_is_type(value, json_type_int)) {
        return timing_fail(why, "\"%s\" must be a number, without quotes", key);
    }
    timing_parameter_set(out, parameter, json_object_get_double(value));
    return true;
}

static bool read_object(json_object *object, timing_machine *out, timing_fault *why) {
    if (!json_object_is_type(object, json_type_object)) {
        return timing_fail(why, "a machine is one JSON object, in braces");
    }
    *out = timing_machine_usual();
    json_object_object_foreach(object, key, value) {
        if (!read_field(key, value, out, why)) {
            return false;
        }
    }
    if (out->name[0] == '\0') {
        return timing_fail(why, "\"name\" is missing");
    }
    const timing_parameter *parameter;
    for (size_t i = 0; (parameter = timing_parameter_at(i)) != NULL; i++) {
        if (isnan(parameter->usual) && !json_object_object_get_ex(object, parameter->name, NULL)) {
            return timing_fail(why, "\"%s\" is missing (%s)", parameter->name, parameter->summary);
        }
    }
    return timing_machine_check(out, why);
}

static size_t line_at(const char *text, size_t offset) {
    size_t line = 1;
    for (size_t i = 0; i < offset; i++) {
        line += text[i] == '\n';
    }
    return line;
}

/* The length of the string or comment at `at`, as json-c reads them, or else 1. */
static size_t token_length(const char *at, const char *end) {
    const char *stop = at + 1;
    if (*at == '"' || *at == '\'') {
        while (stop < end && *stop != *at) {
            stop += *stop == '\\' && stop + 1 < end ? 2 : 1;
        }
        stop++;
    } else if (*at == '/' && stop < end) {
        const char *close = *stop++ == '*' ? "*/" : "\n";
        while (stop + strlen(close) <= end && memcmp(stop, close, strlen(close)) != 0) {
            stop++;
        }
        stop += strlen(close);
    }
    return (size_t)((stop < end ? stop : end) - at);
}

/* json-c lets the last of a repeated key win. This takes each key of the text out of `object`. */
static bool check_repeats(const char *json, size_t length, json_object *object, timing_fault *why) {
    json_tokener *reader = json_tokener_new();
    bool ok = reader != NULL || timing_fail(why, "out of memory");
    const char *key = json;
    int depth = 0;
    for (const char *at = json, *end = json + length; ok && at < end; at += token_length(at, end)) {
        depth += (*at == '{') - (*at == '}');
        key = *at == '"' || *at == '\'' ? at : key;
        if (*at == ':' && depth == 1) {
            json_tokener_reset(reader);
            json_object *parsed = json_tokener_parse_ex(reader, key, (int)(at + 1 - key));
            const char *name = parsed != NULL ? json_object_get_string(parsed) : "";
            ok = json_object_object_get_ex(object, name, NULL) ||
                 timing_fail(why, "line %zu: \"%.64s\" is given twice",
                             line_at(json, (size_t)(key - json)), name);
            json_object_object_del(object, name);
            json_object_put(parsed);
        }
    }
    if (reader != NULL) {
        json_tokener_free(reader);
    }
    return ok;
}

bool timing_machine_parse(const char *json, size_t length, timing_machine *out, timing_fault *why) {
    if (length > LARGEST_FILE) {
        return timing_fail(why, "larger than %d KiB, so not a machine file", LARGEST_FILE / 1024);
    }
    if (memchr(json, '\0', length) != NULL) {
        return timing_fail(why, "not UTF-8 text: save it as UTF-8");
    }
    if (length >= 3 && memcmp(json, "\xef\xbb\xbf", 3) == 0) {
        json += 3;
        length -= 3;
    }
    json_tokener *reader = json_tokener_new();
    if (reader == NULL) {
        return timing_fail(why, "out of memory");
    }
    json_object *object = json_tokener_parse_ex(reader, json, (int)length);
    const size_t end = json_tokener_get_parse_end(reader);
    if (json_tokener_get_error(reader) == json_tokener_continue) {
        object = json_tokener_parse_ex(reader, "\n", 1); /* ends a comment on the last line */
    }
    const enum json_tokener_error error = json_tokener_get_error(reader);
    json_tokener_free(reader);

    bool read = false;
    if (error == json_tokener_continue) {
        timing_fail(why, "the JSON is empty or cut short");
    } else if (error != json_tokener_success) {
        timing_fail(why, "line %zu: not JSON: %s", line_at(json, end),
                    json_tokener_error_desc(error));
    } else if (end < length) {
        timing_fail(why, "line %zu: more follows the machine", line_at(json, end));
    } else {
        read = read_object(object, out, why) && check_repeats(json, length, object, why);
    }
    json_object_put(object);
    return read;
}

static bool fail_to_find(const char *path, int error, timing_fault *why) {
    char names[256] = "";
    for (size_t i = 0; timing_machine_name(i) != NULL; i++) {
        const size_t used = strlen(names);
        snprintf(names + used, sizeof names - used, "%s%s", i ? ", " : "", built_in[i].name);
    }
    return timing_fail(why, "'%.160s' is neither a built-in machine (%s) nor a file to read (%s)",
                       path, names, strerror(error));
}

bool timing_machine_load(const char *name_or_path, timing_machine *out, timing_fault *why) {
    for (size_t i = 0; timing_machine_name(i) != NULL; i++) {
        if (strcmp(built_in[i].name, name_or_path) == 0) {
            return timing_machine_parse(built_in[i].json, strlen(built_in[i].json), out, why);
        }
    }
    FILE *file = fopen(name_or_path, "rb");
    if (file == NULL) {
        return fail_to_find(name_or_path, errno, why);
    }
    char json[LARGEST_FILE + 1];
    const size_t length = fread(json, 1, sizeof json, file);
    const int error = ferror(file) ? errno : 0;
    fclose(file);
    if (error != 0) {
        return fail_to_find(name_or_path, error, why);
    }
    timing_fault cause;
    return timing_machine_parse(json, length, out, &cause) ||
           timing_fail(why, "%.200s: %.300s", name_or_path, cause.message);
}

char *timing_machine_json(const timing_machine *machine) {
    json_object *object = json_object_new_object();
    if (object == NULL) {
        return NULL;
    }
    json_object_object_add(object, "name", json_object_new_string(machine->name));
    json_object_object_add(object, "description", json_object_new_string(machine->description));
    const timing_parameter *parameter;
    for (size_t i = 0; (parameter = timing_parameter_at(i)) != NULL; i++) {
        const double value = timing_parameter_get(machine, parameter);
        if (value != parameter->usual) {
            char digits[32];
            snprintf(digits, sizeof digits, "%.6g", value);
            json_object_object_add(object, parameter->name,
                                   json_object_new_double_s(value, digits));
        }
    }
    const char *text = json_object_to_json_string_ext(
        object, JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED | JSON_C_TO_STRING_NOSLASHESCAPE);
    char *copy = text != NULL ? malloc(strlen(text) + 2) : NULL;
    if (copy != NULL) {
        snprintf(copy, strlen(text) + 2, "%s\n", text);
    }
    json_object_put(object);
    return copy;
}
