#include "tools/html/entries.h"

#include <json-c/json.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void *pool_keep(pool *memory, void *block) {
    memory->blocks = must_grow(memory->blocks, memory->count, sizeof(void *));
    memory->blocks[memory->count++] = block;
    return block;
}

void *pool_allocate(pool *memory, size_t count, size_t size) {
    return pool_keep(memory, must_allocate(count, size));
}

const char *pool_text(pool *memory, const char *format, ...) {
    char *words = NULL;
    va_list arguments;
    va_start(arguments, format);
    const int length = vasprintf(&words, format, arguments);
    va_end(arguments);
    return pool_keep(memory, must(length < 0 ? NULL : words));
}

const char *pool_take(pool *memory, text *words) {
    const char *kept = words->data ? pool_keep(memory, words->data) : "";
    *words = (text){0};
    return kept;
}

void pool_free(pool *memory) {
    while (memory->count) {
        free(memory->blocks[--memory->count]);
    }
    free(memory->blocks);
    memory->blocks = NULL;
}

const char *field(const entry *row, const char *key) {
    static const char *const names[MADE_FIELDS] = {"@origin", "@rival", "@sizes", "@sweep",
                                                   "@team"};
    for (size_t i = 0; *key == '@' && i < MADE_FIELDS; i++) {
        if (strcmp(key, names[i]) == 0) {
            return row->made[i];
        }
    }
    return record_text(row->item, key);
}

bool field_is(const entry *row, const char *key, const char *value) {
    return strcmp(field(row, key), value) == 0;
}

double number_in(record *item, const char *key) {
    json_object *own = json_object_object_get(item, key);
    double value = NAN;
    if (json_object_is_type(own, json_type_double) || json_object_is_type(own, json_type_int)) {
        value = json_object_get_double(own);
    } else if (json_object_is_type(own, json_type_string)) {
        /* As it is after a trip through CSV. */
        const char *digits = json_object_get_string(own);
        char *end;
        value = strtod(digits, &end);
        value = end > digits && !*end ? value : NAN;
    }
    return fabs(value) < 1e20 ? value : NAN;
}

double number(const entry *row, const char *key) { return number_in(row->item, key); }

const char *tokens_key(const entry *row) {
    return field_is(row, "task", "gemm")      ? "m"
           : field_is(row, "phase", "decode") ? "batch"
                                              : "tokens";
}

bool is_timed(const entry *row) {
    return field_is(row, "status", "ok") && !field_is(row, "source", "emulated") &&
           number(row, "mfu") >= 0;
}

bool is_bad(const entry *row) {
    return !field_is(row, "status", "ok") && !field_is(row, "status", "unsupported");
}

static const char *first_of(const char *a, const char *b, const char *otherwise) {
    return *a ? a : *b ? b : otherwise;
}

static const char *origin_of(const entry *row, pool *memory) {
    const char *source = field(row, "source");
    /* A file that was cut or filtered can leave a row under another run's context. */
    record *run = record_is(row->context, "source", source) ? row->context : NULL;
    if (strcmp(source, "predicted") == 0) {
        const char *scale = record_text(run, "scale");
        return pool_text(
            memory, "Predicted for %.200s%s%.200s",
            first_of(field(row, "machine"), record_text(run, "machine"), "an unnamed machine"),
            *scale ? ", scaled by " : "", scale);
    }
    const char *how = strcmp(source, "measured") == 0   ? "Measured on"
                      : strcmp(source, "emulated") == 0 ? "Emulated on"
                      : strcmp(source, "imported") == 0 ? "Imported, from"
                                                        : "Of unknown source, from";
    return pool_text(memory, "%s %.200s (%.200s)", how,
                     first_of(record_text(run, "cpu"), field(row, "machine"), "an unnamed CPU"),
                     first_of(record_text(run, "isa"), field(row, "isa"), "unit unknown"));
}

static const char *sizes_of(const entry *row, const char *without, pool *memory) {
    static const char *const keys[] = {"tokens", "context", "batch", "m", "n", "k"};
    const bool plain = field_is(row, "task", "gemm"), decode = field_is(row, "phase", "decode");
    text words = {0};
    if (!plain) {
        text_add(&words, "%s", field(row, "model"));
        text_item(&words, *field(row, "phase") ? ", " : "", "%s", field(row, "phase"));
    }
    for (size_t i = plain ? 3 : decode ? 1 : 0; i < (plain ? 6 : 3); i++) {
        const char *value = field(row, keys[i]);
        const bool usual =
            !decode && ((i == 1 && strcmp(value, "0") == 0) || (i == 2 && strcmp(value, "1") == 0));
        if (*value && !usual && strcmp(keys[i], without) != 0) {
            text_item(&words, ", ", "%s %s", i ? keys[i] : value, i ? value : keys[i]);
        }
    }
    return pool_take(memory, &words);
}

static bool has_unusual_cache(const entry *row) {
    return field_is(row, "type", "result") &&
           field_is(row, "cache", field_is(row, "layer", "kernel") ? "cold" : "hot");
}

static void describe(entry *row, bool with_cache, pool *memory) {
    const char *params = field(row, "params"), *threads = field(row, "threads");
    const char *cache = with_cache ? field(row, "cache") : "";
    row->made[MADE_ORIGIN] = origin_of(row, memory);
    const char *sparsity = field_is(row, "sparsity", "dense") ? "" : field(row, "sparsity");
    row->made[MADE_RIVAL] = pool_text(
        memory, "%s%s%s%s%s", first_of(field(row, "label"), field(row, "provider"), "unnamed"),
        *params ? " " : "", params, *sparsity ? " " : "", sparsity);
    row->made[MADE_SIZES] = sizes_of(row, "", memory);
    row->made[MADE_SWEEP] = sizes_of(row, tokens_key(row), memory);
    row->made[MADE_TEAM] =
        pool_text(memory, "%s thread%s%s%s", *threads ? threads : "?",
                  strcmp(threads, "1") ? "s" : "", *cache ? ", all " : "", cache);
}

void entries_describe(entry *all, size_t count, pool *memory) {
    for (size_t first = 0, end = 0; first < count; first = end) {
        bool with_cache = false, beyond_ops = false, any_kernel = false, any_cold = false;
        for (; end < count && all[end].run == all[first].run; end++) {
            const entry *row = &all[end];
            with_cache |= has_unusual_cache(row);
            beyond_ops |= has_unusual_cache(row) && !field_is(row, "layer", "op");
            any_kernel |= field_is(row, "layer", "kernel");
            any_cold |= field_is(row, "cache", "cold");
        }
        /* The study's sweep is the usual chain, and hot ops apart from it. */
        const bool is_study = any_kernel && any_cold && !beyond_ops;
        for (size_t i = first; i < end; i++) {
            describe(&all[i], is_study ? has_unusual_cache(&all[i]) : with_cache, memory);
        }
    }
}
