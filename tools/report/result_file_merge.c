/* A sweep's rows lie in many runs: its shards, and each time that it went on. This joins them. */
#include "llm_tasks/problem.h"
#include "tools/report/result_file.h"

#include <json-c/json.h>
#include <math.h>
#include <stdlib.h>

typedef struct {
    record *context;
    record *cases; /* true for the `case` of each row */
    record_list rows;
} joined_run;

static bool opens_sweep(record *item) {
    return record_is(item, "type", "context") && record_is(item, "command", "sweep");
}

static bool is_sweep_row(record *item) {
    return record_is(item, "type", "result") && *record_text(item, "case");
}

/* Replaces with NULL each failure whose case ran again later on the same CPU. */
static void drop_retried(record **items, size_t count) {
    json_object *failures = must(json_object_new_object());
    const char *cpu = NULL;
    for (size_t i = 0; i < count; i++) {
        if (record_opens_run(items[i])) {
            cpu = opens_sweep(items[i]) ? record_text(items[i], "cpu") : NULL;
        }
        if (!cpu || !is_sweep_row(items[i])) {
            continue;
        }
        const label key = label_of("%.20s %s", record_text(items[i], "case"), cpu);
        const double earlier = record_number(failures, key.text);
        if (earlier >= 0) {
            record_drop(items[(size_t)earlier]);
            items[(size_t)earlier] = NULL;
            json_object_object_del(failures, key.text);
        }
        if (result_is_bad(items[i])) {
            record_set_count(failures, key.text, i);
        }
    }
    record_drop(failures);
}

static bool can_join(const joined_run *run, record *context, record *const *items, size_t count) {
    static const char *const keys[] = {"version", "commit", "compiler", "cpu",      "cpu_model",
                                       "isa",     "source", "settings", "rehearsal"};
    bool same = run->cases != NULL;
    for (size_t i = 0; same && i < COUNT_OF(keys); i++) {
        same = record_same(run->context, context, keys[i]);
    }
    /* A second measurement of the same cases is a run of its own. */
    for (size_t i = 0; same && i < count; i++) {
        same = !items[i] || !record_flag(run->cases, record_text(items[i], "case"));
    }
    return same;
}

static const char *const order_keys[] = {
    "model", "phase", "format", "sparsity", "threads", "batch", "context", "tokens", "task",
    "n",     "k",     "m",      "cache",    "layer",   "rival", "label",   "params"};

typedef struct {
    record *row;
    size_t position;
    double keys[COUNT_OF(order_keys)];
} ranked_row;

/* Names rank in the order in which they were first asked about. */
static double rank_of(json_object *ranks, const char *key, const char *name) {
    text full = {0};
    text_add(&full, "%s %s", key, name);
    if (isnan(record_number(ranks, full.data))) {
        record_set_count(ranks, full.data, (uint64_t)json_object_object_length(ranks));
    }
    const double rank = record_number(ranks, full.data);
    text_free(&full);
    return rank;
}

static json_object *known_ranks(void) {
    json_object *ranks = must(json_object_new_object());
    for (llm_task task = 0; llm_task_name(task); task++) {
        rank_of(ranks, "task", llm_task_name(task));
    }
    for (size_t i = 0; llm_format_at(i); i++) {
        rank_of(ranks, "format", llm_format_at(i)->name);
    }
    for (llm_layer layer = 0; llm_layer_name(layer); layer++) {
        rank_of(ranks, "layer", llm_layer_name(layer));
    }
    rank_of(ranks, "phase", llm_phase_name(LLM_PREFILL));
    rank_of(ranks, "cache", "hot");
    for (size_t i = 0; llm_sparsity_at(i); i++) {
        rank_of(ranks, "sparsity", llm_sparsity_at(i));
    }
    return ranks;
}

static int by_keys(const void *left, const void *right) {
    const ranked_row *a = left, *b = right;
    for (size_t i = 0; i < COUNT_OF(order_keys); i++) {
        if (a->keys[i] != b->keys[i]) {
            return a->keys[i] < b->keys[i] ? -1 : 1;
        }
    }
    return (a->position > b->position) - (a->position < b->position);
}

static void sort_rows(record_list *rows) {
    json_object *ranks = known_ranks();
    ranked_row *all = must_allocate(rows->count, sizeof *all);
    for (size_t i = 0; i < rows->count; i++) {
        all[i] = (ranked_row){.row = rows->items[i], .position = i};
        for (size_t key = 0; key < COUNT_OF(order_keys); key++) {
            json_object *value = json_object_object_get(all[i].row, order_keys[key]);
            all[i].keys[key] =
                json_object_is_type(value, json_type_int)
                    ? json_object_get_double(value)
                    : rank_of(ranks, order_keys[key], record_text(all[i].row, order_keys[key]));
        }
    }
    qsort(all, rows->count, sizeof *all, by_keys);
    for (size_t i = 0; i < rows->count; i++) {
        rows->items[i] = all[i].row;
    }
    free(all);
    record_drop(ranks);
}

void record_list_merge_sweeps(record_list *list) {
    record **items = list->items;
    drop_retried(items, list->count);
    joined_run *runs = NULL;
    size_t run_count = 0;
    for (size_t first = 0, end; first < list->count; first = end) {
        const bool of_sweep = opens_sweep(items[first]);
        for (end = first + 1; end < list->count; end++) {
            const bool is_row = !items[end] || is_sweep_row(items[end]);
            if (of_sweep ? !is_row : !is_row && opens_sweep(items[end])) {
                break;
            }
        }
        size_t at = of_sweep ? 0 : run_count;
        while (at < run_count &&
               !can_join(&runs[at], items[first], items + first + 1, end - first - 1)) {
            at++;
        }
        if (at == run_count) {
            runs = must_grow(runs, run_count, sizeof *runs);
            runs[run_count++] = (joined_run){.context = items[first],
                                             .cases = of_sweep ? record_new("cases") : NULL};
        } else {
            record_drop(items[first]);
        }
        for (size_t i = first + 1; i < end; i++) {
            if (items[i] && of_sweep) {
                record_set_flag(runs[at].cases, record_text(items[i], "case"), true);
            }
            if (items[i]) {
                record_list_add(&runs[at].rows, items[i]);
            }
        }
    }
    free(items);
    *list = (record_list){0};
    for (joined_run *run = runs; run_count--; run++) {
        if (run->cases) {
            sort_rows(&run->rows);
        }
        if (run->context) {
            record_list_add(list, run->context);
        }
        for (size_t i = 0; i < run->rows.count; i++) {
            record_list_add(list, run->rows.items[i]);
        }
        free(run->rows.items);
        record_drop(run->cases);
    }
    free(runs);
}
