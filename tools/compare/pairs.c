#include "tools/compare/pairs.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define PROBLEM_FIELDS                                                                             \
    "model", "task", "op", "name", "format", "sparsity", "phase", "tokens", "context", "batch",    \
        "m", "n", "k", "layer", "cache"
/* One of these that has a single value in each file may be the very thing that is compared. */
#define SETUP_FIELDS "provider", "label", "params", "threads", "isa", "machine", "source"

const char *const case_fields[] = {PROBLEM_FIELDS, SETUP_FIELDS, NULL};
enum {
    FIELD_COUNT = COUNT_OF(case_fields) - 1,
    FIRST_SETUP = COUNT_OF(((const char *[]){PROBLEM_FIELDS}))
};

static bool is_result(record *item) { return record_is(item, "type", "result"); }

/* NULL if the field has several values among the file's results. */
static const char *only_value(const record_list *file, const char *key) {
    const char *value = NULL;
    for (size_t i = 0; i < file->count; i++) {
        if (is_result(file->items[i])) {
            if (value && !record_is(file->items[i], key, value)) {
                return NULL;
            }
            value = record_text(file->items[i], key);
        }
    }
    return value;
}

static void choose_fields(const record_list files[2], bool used[FIELD_COUNT], text *differences) {
    bool renamed = false;
    for (size_t i = 0; i < FIELD_COUNT; i++) {
        const char *key = case_fields[i];
        const char *a = i < FIRST_SETUP ? NULL : only_value(&files[0], key);
        const char *b = a ? only_value(&files[1], key) : NULL;
        used[i] = !b;
        if (b && strcmp(a, b) != 0 && !(renamed && strcmp(key, "label") == 0)) {
            text_item(differences, "; ", "%s %s in A, %s in B", key, *a ? a : "none",
                      *b ? b : "none");
            renamed |= strcmp(key, "provider") == 0;
        }
    }
}

static bool same_setup(record *a, record *b) {
    static const char *const keys[] = {"version", "commit", "compiler", "cpu", "peers", "tuning"};
    bool same = true;
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        same &= record_same(a, b, keys[i]);
    }
    return same;
}

static case_pair *pair_for(case_pairs *all, record *places, const bool *used, record *row) {
    text name = {0};
    for (size_t i = 0; i < FIELD_COUNT; i++) {
        text_add(&name, "%s\n", used[i] ? record_text(row, case_fields[i]) : "");
    }
    double place = record_number(places, name.data);
    if (isnan(place)) {
        record_set_count(places, name.data, all->count);
        all->items = must_grow(all->items, all->count, sizeof(case_pair));
        all->items[all->count] = (case_pair){0};
        place = (double)all->count++;
    }
    text_free(&name);
    return &all->items[(size_t)place];
}

case_pairs case_pairs_of(const record_list files[2]) {
    case_pairs all = {0};
    bool used[FIELD_COUNT];
    choose_fields(files, used, &all.differences);
    record *places = record_new("places");
    for (size_t side = 0; side < 2; side++) {
        record *context = NULL;
        for (size_t i = 0; i < files[side].count; i++) {
            record *item = files[side].items[i];
            context = record_opens_run(item) ? item : context;
            if (!is_result(item)) {
                continue;
            }
            case_runs *runs = &pair_for(&all, places, used, item)->side[side];
            if (runs->count && !same_setup(runs->context, context)) {
                all.outdated += runs->count;
                free(runs->rows);
                *runs = (case_runs){0};
            }
            runs->context = context;
            runs->rows = must_grow(runs->rows, runs->count, sizeof(record *));
            runs->rows[runs->count++] = item;
        }
    }
    record_drop(places);
    return all;
}

void case_pairs_free(case_pairs *all) {
    for (size_t i = 0; i < all->count; i++) {
        free(all->items[i].side[0].rows);
        free(all->items[i].side[1].rows);
    }
    free(all->items);
    text_free(&all->differences);
}
