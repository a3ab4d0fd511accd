#include "tools/report/replay.h"

#include "tools/report/views.h"

#include <json-c/json.h>
#include <math.h>
#include <string.h>

enum { MOST_COLUMNS = 500 };

static bool has_type(record *const *items, size_t count, const char *type) {
    for (size_t i = 0; i < count; i++) {
        if (record_is(items[i], "type", type)) {
            return true;
        }
    }
    return false;
}

/* Results if there are any; else the first other kind of record; else the contexts. */
static const char *row_type_of(const record_list *all) {
    for (size_t i = has_type(all->items, all->count, "result") ? all->count : 0; i < all->count;
         i++) {
        if (!record_opens_run(all->items[i])) {
            return record_text(all->items[i], "type");
        }
    }
    return has_type(all->items, all->count, "result") ? "result" : "context";
}

/* Every field that some row has, as null. */
static record *columns_of(const record_list *all) {
    const char *type = row_type_of(all);
    record *columns = record_new(type);
    for (size_t i = 0; i < all->count; i++) {
        if (record_is(all->items[i], "type", type)) {
            json_object_object_foreach(all->items[i], key, value) {
                (void)value;
                record_set_text(columns, key, NULL);
            }
        }
    }
    return columns;
}

bool replay_accepts(const record_list *records, const output_format *format, fault *why) {
    record *columns = format == &output_csv ? columns_of(records) : record_new("");
    const int count = json_object_object_length(columns);
    record_drop(columns);
    return count <= MOST_COLUMNS ||
           refuse(why, "-o csv: these records have %d fields, and %d fit", count, MOST_COLUMNS);
}

static record *with_columns(record *item, record *columns) {
    record *row = record_new("");
    json_object_object_foreach(columns, key, value) {
        value = json_object_get(json_object_object_get(item, key));
        must(json_object_object_add(row, key, value) == 0 ? row : NULL);
    }
    return row;
}

static bool replay_for_programs(const record_list *all, const output_format *format, FILE *stream,
                                fault *why) {
    const view layout = {.row_type = row_type_of(all)};
    record *columns = columns_of(all);
    output *out = output_open(format, &layout, stream, NULL, why);
    for (size_t i = 0; i < all->count && output_wanted(out); i++) {
        record *item = all->items[i];
        if (format == &output_csv && record_is(item, "type", layout.row_type)) {
            output_put(out, with_columns(item, columns));
        } else if (*record_text(item, "type")) {
            output_put(out, record_keep(item));
        }
    }
    record_drop(columns);
    return output_close(out, why);
}

/* A file's text must not steer the terminal, and only a right, real run has a time. */
static void make_fit_to_show(record *item) {
    record_defuse(item);
    if (!*record_text(item, "label")) {
        record_set_text(item, "label", record_text(item, "provider"));
    }
    if (record_is(item, "source", "emulated") ||
        (record_is(item, "type", "result") && !record_is(item, "status", "ok"))) {
        record_set_text(item, "seconds", NULL);
        record_set_text(item, "mfu", NULL);
        record_set_text(item, "bandwidth_util", NULL);
    }
}

static bool is_among(record *item, const char *const *types) {
    while (*types && !record_is(item, "type", *types)) {
        types++;
    }
    return *types != NULL;
}

static bool all_same(record *a, record *b, const char *const *keys) {
    while (*keys && record_same(a, b, *keys)) {
        keys++;
    }
    return !*keys;
}

#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})
#define TABLE_KEYS "source", "machine", "model", "phase", "format", "sparsity"

typedef struct {
    const view *layout;
    const char *const *types; /* of the records that it takes */
    const char *const *keys;  /* a section ends where one of them changes */
} showing;

static const showing as_results = {&view_results, LIST("result"), LIST(TABLE_KEYS)};
static const showing as_predicted = {&view_results, LIST("result"), LIST(TABLE_KEYS, "threads")};
static const showing as_against = {&view_against, LIST("result"), LIST(TABLE_KEYS, "threads")};
static const showing as_what_if = {&view_what_if, LIST("result", "what_if"),
                                   LIST(TABLE_KEYS, "threads")};
static const showing as_explained = {
    &view_explained, LIST("result", "loss", "roof", "remedy", "op_time"), LIST(NULL)};
static const showing as_inferred = {&view_inferred, LIST("inference"), LIST("model")};
static const showing as_check = {&view_check, LIST("result", "hazard"), LIST(NULL)};
static const showing as_imported = {&view_imported, LIST("import", "op_time", "result"),
                                    LIST("file")};
static const showing as_scan = {&view_scan, LIST("result", "gap"),
                                LIST("format", "sparsity", "batch", "threads")};
static const showing as_tuned = {&view_tuned, LIST("tuning"), LIST(TABLE_KEYS)};
static const showing as_machine = {&view_machine, LIST("peak"), LIST(NULL)};
/* These commands write no context, so their records can follow any run's. */
static const showing listings[] = {
    {&view_validation, LIST("validation", "validation_summary"), LIST(NULL)},
    {&view_selftest_kernels, LIST("selftest_kernel"), LIST(NULL)},
    {&view_machine_file, LIST("machine_file"), LIST(NULL)},
    {&view_selftest_steps, LIST("selftest_step"), LIST(NULL)},
    {&view_verdicts, LIST("comparison_files", "comparison", "comparison_summary"), LIST(NULL)},
    {&view_kernels, LIST("kernel", "param"), LIST(NULL)},
    {&view_tasks, LIST("model", "task"), LIST(NULL)},
};

/* Whether each result has as many changes after it, which a run that was cut short spoils. */
static bool has_whole_what_ifs(record *const *items, size_t count) {
    size_t usual = 0, since = 0, cases = 0;
    for (size_t i = 0; i <= count; i++) {
        if (i < count && !record_is(items[i], "type", "result")) {
            since += record_is(items[i], "type", "what_if");
            continue;
        }
        usual = cases == 1 ? since : usual;
        if (since != usual) {
            return false;
        }
        cases++;
        since = 0;
    }
    return usual > 0;
}

static const showing *showing_of(record *context, record *const *items, size_t count) {
    const bool has_results = has_type(items, count, "result");
    if (record_is(context, "command", "check")) {
        return &as_check;
    }
    if (record_is(context, "command", "scan")) {
        return &as_scan;
    }
    if (record_is(context, "command", "import") || has_type(items, count, "import")) {
        return &as_imported;
    }
    if (has_results &&
        (record_is(context, "command", "explain") || has_type(items, count, "loss"))) {
        return &as_explained;
    }
    if (has_type(items, count, "inference")) {
        return &as_inferred;
    }
    if (record_is(context, "command", "tune") || has_type(items, count, "tuning")) {
        return &as_tuned;
    }
    if (has_whole_what_ifs(items, count)) {
        return &as_what_if;
    }
    if (!has_results &&
        (record_is(context, "command", "machine") || has_type(items, count, "peak"))) {
        return &as_machine;
    }
    if (count &&
        (isfinite(record_number(*items, "measured_mfu")) || *record_text(*items, "measured_isa"))) {
        return &as_against;
    }
    return record_is(context, "source", "predicted") ? &as_predicted : &as_results;
}

/* Notes a result in `seen`. True if its case was there, where one would hide the other. */
static bool is_repeat(record *seen, record *item) {
    text name = {0};
    for (const char *const *key = LIST("task", "tokens", "context", "batch", "m", "n", "k", "layer",
                                       "label", "params", "threads", "cache");
         *key; key++) {
        text_add(&name, "%s\n", record_text(item, *key));
    }
    const bool repeat = record_flag(seen, name.data);
    record_set_flag(seen, name.data, true);
    text_free(&name);
    return repeat;
}

typedef struct {
    const output_format *format;
    FILE *stream;
    bool started, ok;
    size_t shown;
    fault *why;
} player;

static void show_as(player *p, const showing *how, record *context, record *const *items,
                    size_t count) {
    size_t first = 0;
    while (first < count && !is_among(items[first], how->types)) {
        first++;
    }
    if (!p->ok || (first == count && !context)) {
        return;
    }
    fputs(p->started ? "\n" : "", p->stream);
    p->started = true;
    output *out = output_open(p->format, how->layout, p->stream, NULL, p->why);
    if (context) {
        output_put(out, record_keep(context));
    }
    record *last = NULL, *seen = record_new("seen");
    for (size_t i = first; i < count && output_wanted(out); i++) {
        record *item = items[i];
        if (!is_among(item, how->types)) {
            continue;
        }
        const bool repeat = how->layout == &view_results && is_repeat(seen, item);
        const bool next_case =
            how == &as_explained && record_is(item, "type", "result") &&
            (record_is(item, "layer", "kernel") || !record_is(last, "type", "result") ||
             record_is(last, "layer", "task"));
        if (last && (repeat || next_case || !all_same(last, item, how->keys))) {
            output_end_section(out);
            record_drop(seen);
            is_repeat(seen = record_new("seen"), item);
        }
        output_put(out, record_keep(last = item));
        p->shown++;
    }
    record_drop(seen);
    p->ok = output_close(out, p->why);
}

static bool replay_for_people(const record_list *all, player *p) {
    size_t total = 0;
    for (size_t i = 0; i < all->count; i++) {
        make_fit_to_show(all->items[i]);
        total += !record_opens_run(all->items[i]);
    }
    for (size_t first = 0, end; first < all->count; first = end) {
        record *context =
            record_is(all->items[first], "type", "context") ? all->items[first] : NULL;
        end = first += record_opens_run(all->items[first]);
        while (end < all->count && !record_opens_run(all->items[end])) {
            end++;
        }
        record *const *items = all->items + first;
        show_as(p, showing_of(context, items, end - first), context, items, end - first);
        for (size_t i = 0; i < COUNT_OF(listings); i++) {
            show_as(p, &listings[i], NULL, items, end - first);
        }
    }
    if (p->shown < total && !ferror(p->stream)) {
        say("note: no table shows %s, which -o jsonl lists",
            label_count((long long)(total - p->shown), "record").text);
    }
    return p->ok;
}

bool replay(const record_list *records, const output_format *format, FILE *stream, fault *why) {
    player p = {.format = format, .stream = stream, .ok = true, .why = why};
    return format->write ? replay_for_programs(records, format, stream, why)
                         : replay_for_people(records, &p);
}
