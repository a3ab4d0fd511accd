#include "tools/html/figures.h"

#include <math.h>

static const figure_kind *const kinds[] = {
    &figure_chain,  &figure_waterfall, &figure_ops,     &figure_roofline,
    &figure_tokens, &figure_variants,  &figure_what_if,
};

const char *const layer_names[LAYERS] = {"kernel", "op", "task"};

const figure_kind *figure_kind_at(size_t index) {
    return index < COUNT_OF(kinds) ? kinds[index] : NULL;
}

label figure_name(const figure_kind *kind, size_t index) {
    return index ? label_of("%s-%zu", kind->name, index + 1) : label_of("%s", kind->name);
}

static bool has_a_place(const entry *row) {
    return is_timed(row) || !field_is(row, "status", "ok");
}

page_rows page_rows_of(rows all) {
    const rows results = rows_where(all, "type", "result");
    return (page_rows){all, results,
                       rows_latest(rows_if(results, has_a_place),
                                   KEYS(SETTING_KEYS, "task", "format", "layer", "@rival"))};
}

const char *lead_key(const entry *row) {
    return field_is(row, "phase", "decode") ? "bandwidth_util" : "mfu";
}

const char *lead_name(const entry *row) {
    return field_is(row, "phase", "decode") ? "share of memory bandwidth" : "MFU";
}

const char *setting_words(const entry *row, pool *memory) {
    const char *sizes = field(row, "@sizes");
    return pool_text(memory, "%.300s%s%.100s", sizes, *sizes ? ", " : "", field(row, "@team"));
}

const char *case_words(const entry *row, pool *memory) {
    return pool_text(memory, "%.100s, %.40s %.40s, %.20s layer (%.200s): MFU %s, %s, %.20s",
                     field(row, "@rival"), field(row, "format"), field(row, "task"),
                     field(row, "layer"), field(row, "@sizes"), percent(number(row, "mfu")).text,
                     duration(number(row, "seconds")).text, field(row, "source"));
}

const char *absence_word(const entry *row) { return is_bad(row) ? field(row, "status") : "n/a"; }

bool any_timed(rows from) { return rows_if(from, is_timed).count > 0; }

double breadth_of(rows from) {
    const entry *row = *from.at;
    const int task = rows_find(from, "task", "block") ? 2 : rows_find(from, "task", "mlp") ? 1 : 0;
    return 1e7 * task + 1e6 * !field_is(row, "phase", "decode") + fmax(number(row, "threads"), 0);
}
