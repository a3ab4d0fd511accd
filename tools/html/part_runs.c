/* Each run's machine, from its context; and what the figures leave out. */
#include "tools/html/markup.h"
#include "tools/html/parts.h"

#include <math.h>

enum { MOST_TYPES = 12 };

typedef enum { WORDS, BYTES, SECONDS, SHARE, RATE, FLAG } fact_kind;

static const struct {
    const char *title, *key;
    fact_kind kind;
    const char *unit;
} facts[] = {
    {"CPU", "cpu", WORDS, ""},
    {"Virtual machine", "virtual_machine", FLAG, ""},
    {"Unit", "isa", WORDS, ""},
    {"Why not AMX", "amx_reason", WORDS, ""},
    {"Sockets", "sockets", WORDS, ""},
    {"Cores", "cores", WORDS, ""},
    {"L1", "l1_bytes", BYTES, ""},
    {"L2", "l2_bytes", BYTES, ""},
    {"L3", "l3_bytes", BYTES, ""},
    {"Nominal clock", "nominal_ghz", RATE, " GHz"},
    {"Assumed clock", "clock_ghz", RATE, " GHz"},
    {"Governor", "governor", WORDS, ""},
    {"Threads", "threads", WORDS, ""},
    {"On CPUs", "cpus", WORDS, ""},
    {"Pinned", "pinned", FLAG, ""},
    {"Memory nodes", "memory_nodes", WORDS, ""},
    {"Pages", "pages", WORDS, ""},
    {"In huge pages", "huge_pages", SHARE, ""},
    {"BF16 peak", "bf16_peak_gflops", RATE, " GFLOP/s"},
    {"INT8 peak", "int8_peak_gflops", RATE, " GFLOP/s"},
    {"Bandwidth", "bandwidth_gbs", RATE, " GB/s"},
    {"Parallel region", "region_seconds", SECONDS, ""},
    {"Published GEMMs", "validation_rows", WORDS, ""},
    {"Median error on them", "validation_error", SHARE, ""},
    {"amx-mfu", "version", WORDS, ""},
    {"Commit", "commit", WORDS, ""},
    {"Compiler", "compiler", WORDS, ""},
    {"Peers", "peers", WORDS, ""},
    {"OpenMP", "openmp", WORDS, ""},
    {"Seed", "seed", WORDS, ""},
    {"Warnings", "warnings", WORDS, ""},
};

static label amount(fact_kind kind, double value, const char *unit) {
    return !(value >= 0)     ? (label){""}
           : kind == BYTES   ? label_bytes(value)
           : kind == SECONDS ? duration(value)
           : kind == SHARE   ? percent(value)
                             : label_of("%.*f%s",
                                      value < 10    ? 2
                                        : value < 1e3 ? 1
                                                      : 0,
                                        value, unit);
}

static void write_run(FILE *out, const entry *run, bool open, pool *memory) {
    fprintf(out, "<details%s><summary>Run %zu ", open ? " open" : "", run->run);
    part_origin(out, run);
    markup_text(out, pool_text(memory, " · %s · %s", field(run, "command"), field(run, "date")));
    fputs("</summary>\n<dl>", out);
    for (size_t i = 0; i < COUNT_OF(facts); i++) {
        const label value = amount(facts[i].kind, number(run, facts[i].key), facts[i].unit);
        const char *words = field(run, facts[i].key);
        if (facts[i].kind == FLAG && *words) {
            words = record_flag(run->item, facts[i].key) ? "yes" : "no";
        } else if (facts[i].kind != WORDS) {
            words = value.text;
        }
        if (*words) {
            fprintf(out, "<div><dt>%s</dt>", facts[i].title);
            markup_element(out, "dd", words);
            fputs("</div>\n", out);
        }
    }
    fputs("</dl></details>\n", out);
}

static bool is_unshown(const entry *row) {
    for (const char *const *type = KEYS("context", "result", "loss", "roof", "remedy", "op_time",
                                        "what_if", SELFTEST_TYPES);
         *type; type++) {
        if (field_is(row, "type", *type)) {
            return false;
        }
    }
    return true;
}

static void write_omissions(FILE *out, const page_rows *from) {
    const size_t repeats =
        rows_if(from->results, is_timed).count - rows_if(from->cases, is_timed).count;
    const groups types = group_by(rows_if(from->all, is_unshown), KEYS("type"));
    text words = {0};
    if (repeats) {
        text_add(&words,
                 "Where a case was run again on the same machine, the figures show its last run. "
                 "Only the table has the earlier ones: %s.",
                 label_count((long long)repeats, "row").text);
    }
    for (size_t i = 0; i < types.count && i < MOST_TYPES; i++) {
        text_item(&words, i ? ", " : " ", "%s%zu %.60s",
                  i ? "" : "Records not shown here: ", types.at[i].count,
                  field(*types.at[i].at, "type"));
    }
    if (types.count) {
        text_add(&words, types.count > MOST_TYPES ? ", and more." : ".");
    }
    if (words.length) {
        markup_element(out, "p class=\"about\"", words.data);
    }
    text_free(&words);
}

void part_runs(FILE *out, const page_rows *from) {
    const rows runs = rows_where(from->all, "type", "context");
    for (size_t i = 0; i < runs.count; i++) {
        write_run(out, runs.at[i], i == 0, runs.memory);
    }
    if (!runs.count) {
        part_absent(out, "amx-mfu machine");
    }
    write_omissions(out, from);
}
