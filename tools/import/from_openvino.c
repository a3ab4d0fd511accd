/* The per-layer counters of OpenVINO's benchmark_app: the text of -pc and -pcsort, and the CSV and
 * JSON files of -report_type. They have no shapes. */
#include "tools/import/importer.h"
#include "tools/validate/csv.h"

#include <math.h>
#include <string.h>
#include <strings.h>

/* Finds a layer's status, and tells whether it ran. */
static const char *find_status(const char *words, bool *ran) {
    const char *at = strstr(words, "EXECUTED");
    *ran = at != NULL;
    at = at ? at : strstr(words, "NOT_RUN");
    return at ? at : strstr(words, "OPTIMIZED_OUT");
}

/* An implementation's name ends with its precision. */
static void read_precision(log_work *work) {
    static const struct {
        const char *suffix, *format;
        compute_type compute;
    } types[] = {
        {"_bf16", "bf16", COMPUTE_BF16}, {"_f16", "f16", COMPUTE_BF16},
        {"_fp16", "f16", COMPUTE_BF16},  {"_f32", "f32", COMPUTE_F32},
        {"_fp32", "f32", COMPUTE_F32},   {"_i8", "a8w8", COMPUTE_INT8},
        {"_u8", "a8w8", COMPUTE_INT8},
    };
    const char *suffix = strrchr(work->impl, '_');
    for (size_t i = 0; suffix && i < COUNT_OF(types); i++) {
        if (strcasecmp(suffix, types[i].suffix) == 0) {
            KEEP(work->format, types[i].format, SIZE_MAX);
            work->compute = types[i].compute;
        }
    }
}

/* The part of a decoder that a layer is, by which those of all blocks share a row; or NULL. */
static const char *role_in(const char *name) {
    static const char *const roles[] = {"qkv_proj",  "gate_up_proj", "q_proj",  "k_proj",
                                        "v_proj",    "o_proj",       "up_proj", "gate_proj",
                                        "down_proj", "lm_head"};
    for (size_t i = 0; i < COUNT_OF(roles); i++) {
        const char *at = strstr(name, roles[i]);
        if (at && (at == name || at[-1] == '.' || at[-1] == '/')) {
            return roles[i];
        }
    }
    return NULL;
}

static line_verdict add_layer(tally *sum, const char *name, const char *status, const char *type,
                              const char *impl, double ms) {
    static const struct {
        const char *type, *role;
        work_kind kind;
    } products[] = {
        {"FullyConnected", NULL, WORK_MATMUL},
        {"MatMul", NULL, WORK_MATMUL},
        {"Gemm", NULL, WORK_MATMUL},
        {"LLMMLP", "mlp", WORK_MATMUL},
        {"QKVProjection", "qkv_proj", WORK_MATMUL},
        {"ScaledDotProduct", "sdpa", WORK_PRODUCT},
    };
    bool ran;
    if (!find_status(status, &ran) || !(ms >= 0 && ms < 1e11) || !*type) {
        return LINE_DAMAGED;
    }
    if (!ran) {
        sum->idle_rows++;
        sum->ms += ms;
        return LINE_USED;
    }
    log_work work;
    memset(&work, 0, sizeof work);
    KEEP(work.op, type, SIZE_MAX);
    KEEP(work.impl, impl, SIZE_MAX);
    work.unit = unit_in_name(work.impl);
    work.threads = sum->threads;
    read_precision(&work);
    for (size_t i = 0; i < COUNT_OF(products) && work.kind == WORK_OTHER; i++) {
        if (strncmp(type, products[i].type, strlen(products[i].type)) == 0) {
            const char *role = products[i].role ? products[i].role : role_in(name);
            KEEP(work.name, role ? role : name, SIZE_MAX);
            work.kind = products[i].kind;
            /* The fused nodes have kernels of their own, whatever name they report. */
            work.unit = products[i].role && work.unit != RAN_AMX ? RAN_UNTOLD : work.unit;
        }
    }
    tally_add(sum, &work, ms);
    return LINE_USED;
}

/* The value after `key`. One that fills its column runs into the next key. */
static label value_after(const char *line, const char *key) {
    static const char *const keys[] = {"realTime", "execType", "proportion"};
    label value = {""};
    const char *at = strstr(line, key);
    if (at) {
        at += strlen(key) + strspn(at + strlen(key), " \t");
        KEEP(value.text, at, strcspn(at, " \t\x1b"));
    }
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        char *next = strstr(value.text, keys[i]);
        if (next) {
            *next = '\0';
        }
    }
    return value;
}

/* "realTime (ms): 0.246", "realTime: 0:00:00.000246", or microseconds: "realTime: 246". */
static double text_ms(const char *line) {
    const char *at = strstr(line, "realTime"), *colon = at ? strchr(at, ':') : NULL;
    if (!colon) {
        return NAN;
    }
    double scale = memmem(at, (size_t)(colon - at), "(ms)", 4) ? 1 : 1e-3;
    at = colon + 1 + strspn(colon + 1, " \t");
    double value = scan_time(&at);
    while (*at == ':') {
        scale = 1e3;
        at++;
        value = 60 * value + scan_time(&at);
    }
    at += strspn(at, " \t");
    if (strncmp(at, "ms", 2) == 0) {
        scale = 1;
        at += 2 + strspn(at + 2, " \t");
    }
    /* The CPU time always follows, unless the line was cut. */
    return strncmp(at, "cpu", 3) == 0 ? value * scale : NAN;
}

typedef struct {
    uint64_t threads, streams;
} text_state;

static bool read_setting(const char *line, const char *key, uint64_t *value) {
    const char *at = strstr(line, key);
    if (at) {
        at += strlen(key);
        *value = scan_count(&at);
    }
    return at != NULL;
}

static line_verdict read_text(tally *sum, const char *line, void *state) {
    text_state *run = state;
    const char *type = strstr(line, "layerType:");
    if (type) {
        char before[512];
        const size_t length = (size_t)(type - line);
        const size_t kept = length < sizeof before ? length : sizeof before - 1;
        KEEP(before, type - kept, kept);
        bool ran;
        const char *status = find_status(before, &ran);
        size_t end = status ? (size_t)(status - before) : 0;
        end -= end >= 7 && strncmp(before + end - 7, "Status.", 7) == 0 ? 7 : 0;
        while (end && before[end - 1] == ' ') {
            end--;
        }
        char name[sizeof before];
        KEEP(name, before, end);
        return add_layer(sum, name, before, value_after(type, "layerType:").text,
                         value_after(type, "execType:").text, text_ms(type));
    }
    if (strstr(line, "Performance counts for")) {
        return LINE_UNTIMED;
    }
    if (read_setting(line, "INFERENCE_NUM_THREADS: ", &run->threads) ||
        read_setting(line, "NUM_STREAMS: ", &run->streams)) {
        sum->threads = threads_from(run->threads / (run->streams ? run->streams : 1));
        return LINE_UNTIMED;
    }
    return LINE_FOREIGN;
}

enum { NAME, STATUS, TYPE, IMPL, TIME, COLUMNS };

typedef struct {
    char separator; /* 0 before the header */
    size_t at[COLUMNS], width;
} csv_state;

/* The cells are cut out of `copy`. Those before a quote that is never closed still count. */
static void split_cells(const char *line, char separator, text *copy, csv_row *row) {
    fault ignored;
    text_add(copy, "%s", line);
    csv_next(&(csv_reader){.at = copy->data, .separator = separator}, row, &ignored);
}

static bool read_csv_header(const char *line, csv_state *table) {
    static const char *const titles[] = {"layerName", "execStatus", "layerType", "execType",
                                         "realTime (ms)"};
    const char *separator = strpbrk(line, ";,\t|");
    if (!separator || !strcasestr(line, titles[STATUS])) {
        return false;
    }
    text copy = {0};
    csv_row row;
    split_cells(line, *separator, &copy, &row);
    csv_state found = {.separator = *separator, .width = row.count};
    unsigned seen = 0;
    for (size_t column = 0; column < row.count; column++) {
        for (size_t i = 0; i < COLUMNS; i++) {
            if (strcasecmp(row.cells[column], titles[i]) == 0) {
                found.at[i] = column;
                seen |= 1U << i;
            }
        }
    }
    text_free(&copy);
    const bool whole = seen == (1U << COLUMNS) - 1;
    *table = whole ? found : *table;
    return whole;
}

static line_verdict read_csv_row(tally *sum, const csv_row *row, const csv_state *table) {
    /* Names are not quoted, so a separator in one moves the rest along. */
    size_t status = table->at[STATUS];
    bool ran;
    while (status < row->count && !find_status(row->cells[status], &ran)) {
        status++;
    }
    const char *cells[COLUMNS];
    for (size_t i = 0; i < COLUMNS; i++) {
        const size_t column = table->at[i] + (i == NAME ? 0 : status - table->at[STATUS]);
        cells[i] = column < row->count ? row->cells[column] : "";
    }
    const char *end = cells[TIME];
    const double ms = scan_time(&end);
    /* With commas between cells, a decimal comma shows as more cells than the header has. */
    const bool fits = table->separator != ',' ||
                      row->count <= table->width + status - table->at[STATUS] ||
                      strchr(row->cells[row->count - 1], '%');
    return add_layer(sum, cells[NAME], cells[STATUS], cells[TYPE], cells[IMPL],
                     *end || !fits ? NAN : ms);
}

static line_verdict read_csv(tally *sum, const char *line, void *state) {
    static const csv_state usual = {';', {NAME, STATUS, TYPE, IMPL, TIME}, COLUMNS + 1};
    csv_state *table = state;
    /* A cheap test first, since every line of every log comes here. */
    const bool may_be_header = strstr(line, "(ms)") || strstr(line, "(MS)") || strstr(line, "(Ms)");
    if (may_be_header && read_csv_header(line, table)) {
        return LINE_UNTIMED;
    }
    bool ran;
    const csv_state *layout = table->separator ? table : &usual;
    const char *status = find_status(line, &ran);
    if (!status || !strchr(line, layout->separator) || strstr(line, "layerType:")) {
        return table->separator && strstr(line, "Total") ? LINE_UNTIMED : LINE_FOREIGN;
    }
    text copy = {0};
    csv_row row;
    split_cells(line, layout->separator, &copy, &row);
    const line_verdict verdict = read_csv_row(sum, &row, layout);
    text_free(&copy);
    return verdict;
}

static line_verdict read_json(tally *sum, record *node) {
    /* The Python tool writes times as strings. */
    const char *time = record_text(node, "real_time");
    const double ms = scan_time(&time);
    return add_layer(sum, record_text(node, "name"), record_text(node, "status"),
                     record_text(node, "node_type"), record_text(node, "exec_type"),
                     *time ? NAN : ms);
}

#define OPENVINO .provider = "openvino", .advice = ADVICE
#define ADVICE "run benchmark_app with -pc or -report_type detailed_counters"

const importer importer_openvino_text = {OPENVINO, .name = "openvino-pc", .line = read_text,
                                         .state_bytes = sizeof(text_state)};
const importer importer_openvino_csv = {OPENVINO, .name = "openvino-csv", .line = read_csv,
                                        .state_bytes = sizeof(csv_state)};
const importer importer_openvino_json = {OPENVINO, .name = "openvino-json", .object = read_json,
                                         .key = "\"node_type\""};
