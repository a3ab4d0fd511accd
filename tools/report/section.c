#include "tools/report/section.h"

#include <math.h>
#include <string.h>

typedef struct {
    const char *key;
    char sign;
    const char *meaning;
} mark;

/* The gravest first. A figure shows only one, and its record has them all. */
static const mark marks[] = {
    {"less_certain", '?', "many cores, which are less certain: few published figures check them"},
    {"missed_amx", 'x', "the implementation does not use AMX"},
    {"contended", '!',
     "contended: the peak loop ran unevenly or slowly. See mfu_nominal in -o csv"},
    {"region_bound", 'r', "opening a parallel region takes over a quarter of this time"},
    {"noisy", '~', "noisy: the median's interval is wider than 10%. More --time narrows it"},
};

static const mark *mark_of(record *row) {
    for (size_t i = 0; i < COUNT_OF(marks) && isfinite(record_number(row, "seconds")); i++) {
        if (record_flag(row, marks[i].key)) {
            return &marks[i];
        }
    }
    return NULL;
}

bool section_varies(const section *part, const char *key) {
    for (size_t i = 1; i < part->count; i++) {
        if (!record_same(part->rows[0], part->rows[i], key)) {
            return true;
        }
    }
    return false;
}

/* Each layer has its own cache by default, which tells no problems apart. */
static bool cache_is_swept(const section *part) {
    static const char *const layers[] = {"kernel", "op", "task"};
    for (size_t layer = 0; layer < COUNT_OF(layers); layer++) {
        record *first = NULL;
        for (size_t i = 0; i < part->count; i++) {
            if (!record_is(part->rows[i], "layer", layers[layer])) {
                continue;
            }
            first = first ? first : part->rows[i];
            if (!record_same(first, part->rows[i], "cache")) {
                return true;
            }
        }
    }
    return false;
}

section section_of(record *const *rows, size_t count) {
    static const char *const sizes[] = {"threads", "tokens", "context", "batch", "m", "n", "k"};
    section part = {.rows = rows, .count = count, .decode = record_is(*rows, "phase", "decode")};
    const bool is_gemm = record_is(*rows, "task", "gemm");
    if (!is_gemm) {
        part.keys[part.key_count++] = "task";
    }
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        const bool follows_from_task = !is_gemm && strlen(sizes[i]) == 1;
        if (!follows_from_task && section_varies(&part, sizes[i])) {
            part.keys[part.key_count++] = sizes[i];
        }
    }
    if (cache_is_swept(&part)) {
        part.keys[part.key_count++] = "cache";
    }
    return part;
}

bool section_same_problem(const section *part, record *a, record *b) {
    for (size_t i = 0; i < part->key_count; i++) {
        if (!record_same(a, b, part->keys[i])) {
            return false;
        }
    }
    return true;
}

void section_add_key_columns(const section *part, table *grid) {
    for (size_t i = 0; i < part->key_count; i++) {
        const bool is_number =
            record_number(*part->rows, part->keys[i]) > 0 || strcmp(part->keys[i], "context") == 0;
        table_add_column(grid, "", part->keys[i], is_number ? ALIGN_RIGHT : ALIGN_LEFT);
    }
}

void section_add_keys(const section *part, table *grid, record *row) {
    for (size_t i = 0; i < part->key_count; i++) {
        table_add(grid, record_text(row, part->keys[i]));
    }
}

label result_format(record *row) {
    const char *sparsity = record_is(row, "sparsity", "dense") ? "" : record_text(row, "sparsity");
    return label_of("%s%s%s", record_text(row, "format"), *sparsity ? " " : "", sparsity);
}

label result_rival(record *row) {
    const char *params = record_text(row, "params");
    return label_of("%s%s%s", record_text(row, "label"), *params ? " " : "", params);
}

void result_add_percent(table *grid, record *row, const char *key, bool marked) {
    if (!row || !record_is(row, "status", "ok")) {
        const bool unsupported = row && record_is(row, "status", "unsupported");
        table_add(grid, !row || !marked ? "" : unsupported ? "n/a" : record_text(row, "status"));
        return;
    }
    const mark *flag = marked ? mark_of(row) : NULL;
    const double value = record_number(row, key);
    table_add_marked(grid, isfinite(value) ? label_of("%.1f", 100 * value).text : "",
                     flag ? flag->sign : 0);
}

void result_add_seconds(table *grid, record *row) {
    const double seconds = row ? record_number(row, "seconds") : NAN;
    table_add(grid, isfinite(seconds) ? label_seconds(seconds).text : "");
}

void result_add_speedup(table *grid, record *row, record *base) {
    const double ratio =
        row && base ? record_number(base, "seconds") / record_number(row, "seconds") : NAN;
    table_add(grid, isfinite(ratio) ? label_of("%.*fx", ratio < 10 ? 2 : 1, ratio).text : "");
}

void result_footnotes(page *out, record *row, bool with_impl) {
    const char *provider = record_text(row, "provider");
    const bool ok = record_is(row, "status", "ok");
    const mark *flag = mark_of(row);
    if (flag) {
        page_footnote(out, label_of("Mark %c", flag->sign).text, flag->meaning);
    }
    const label term = label_of("%s, %s", provider, record_text(row, "format"));
    if (ok || record_is(row, "status", "unsupported")) {
        page_footnote(out, term.text, record_text(row, "note"));
    }
    if (!ok || !with_impl) {
        return;
    }
    /* A provider with variants is named by them: its full description differs for every shape. */
    text names = {0};
    const char *kernel = record_text(row, "kernel");
    for (const char *at = *kernel ? kernel : record_text(row, "impl"); *at;) {
        const size_t length = strcspn(at, "+");
        text_item(&names, "; ", "%.*s", (int)(length - (length && at[length - 1] == ' ')), at);
        at += length + strspn(at + length, "+ ");
    }
    page_footnote(out, label_of("%s ran", provider).text, text_of(&names));
    text_free(&names);
}
