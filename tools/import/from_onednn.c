/* ONEDNN_VERBOSE output, from MKL-DNN 0.x on. With the parts that some versions lack in brackets:
 *
 *   NAME_verbose,[v1,][stamp,][primitive,]exec,[engine,]primitive,implementation,propagation,
 *   memory,[attributes,]auxiliary,problem,milliseconds */
#include "tools/import/importer.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

enum { MOST_FIELDS = 64, MOST_RANK = 12, LONGEST_RECORD = 1 << 14 };

static bool starts(const char *words, const char *start) {
    return strncmp(words, start, strlen(start)) == 0;
}

static bool is_digits(const char *words) { return *words && !words[strspn(words, "0123456789")]; }

/* 0 if it overflows. */
static uint64_t times(uint64_t a, uint64_t b) { return __builtin_mul_overflow(a, b, &a) ? 0 : a; }

/* Reads "2x3x4", and returns its rank. A size that is set at run time gives 0. */
static size_t scan_sizes(const char **at, uint64_t sizes[MOST_RANK]) {
    for (size_t rank = 0; rank < MOST_RANK && (sizes[rank++] = scan_count(at)); ++*at) {
        if (**at != 'x') {
            return rank;
        }
    }
    return 0;
}

/* "BxMxK:BxKxN", in which either side's batch sizes may be 1 to broadcast. */
static void read_operands(const char *at, log_work *work) {
    uint64_t a[MOST_RANK], b[MOST_RANK];
    const size_t rank = scan_sizes(&at, a);
    if (rank < 2 || *at++ != ':' || scan_sizes(&at, b) != rank || a[rank - 1] != b[rank - 2]) {
        return;
    }
    work->batch = 1;
    work->shared_weights = true;
    for (size_t i = 0; i < rank - 2; i++) {
        const bool fits = a[i] == b[i] || a[i] == 1 || b[i] == 1;
        work->batch = fits ? times(work->batch, a[i] > b[i] ? a[i] : b[i]) : 0;
        work->shared_weights &= b[i] == 1;
    }
    work->m = a[rank - 2];
    work->n = b[rank - 1];
    work->k = a[rank - 1];
}

/* The size called `name` in a problem such as "mb2_ic32oc64". */
static uint64_t named(const char *problem, const char *name, uint64_t otherwise) {
    const size_t length = strlen(name);
    for (const char *at = problem; (at = strstr(at, name)); at++) {
        if ((at == problem || !isalpha((unsigned char)at[-1])) &&
            !isalpha((unsigned char)at[length])) {
            at += length;
            return scan_count(&at);
        }
    }
    return otherwise;
}

/* The product of the depth, height and width whose names start with this letter. */
static uint64_t volume(const char *problem, char letter) {
    uint64_t product = 1;
    for (const char *axis = "dhw"; *axis; axis++) {
        product = times(product, named(problem, (const char[]){letter, *axis, '\0'}, 1));
    }
    return product;
}

static void read_problem(const char *problem, log_work *work) {
    const bool is_convolution = strcmp(work->op, "convolution") == 0;
    if (is_convolution || strcmp(work->op, "inner_product") == 0) {
        /* As a product for each group, with a row for each output point. */
        const uint64_t groups = named(problem, "g", 1), divisor = groups ? groups : 1;
        work->batch = groups;
        work->m = times(named(problem, "mb", 0), volume(problem, 'o'));
        work->n = named(problem, "oc", 0) / divisor;
        work->k = times(named(problem, "ic", 0) / divisor, volume(problem, "ik"[is_convolution]));
    } else if (isalpha((unsigned char)*problem)) {
        work->batch = named(problem, "b", named(problem, "mb", 1));
        work->m = named(problem, "m", 0);
        work->n = named(problem, "n", 0);
        work->k = named(problem, "k", 0);
    } else {
        read_operands(problem, work);
    }
    if (!work_flops(work)) {
        work->batch = work->m = work->n = work->k = 0;
    }
}

/* The type of a tensor: "src_bf16::blocked:ab:f0" before version 3.6, then "src:bf16::...". */
static void read_type(const char *memory, const char *tensor, char type[16]) {
    *type = '\0';
    for (const char *at = memory; !*type && (at = strstr(at, tensor)); at++) {
        const char *after = at + strlen(tensor);
        if ((at == memory || at[-1] == ' ' || at[-1] == '_') && *after) {
            field_keep(type, 16, after + 1, strcspn(after + 1, ": "));
        }
    }
}

static void read_types(const char *memory, const char *attributes, log_work *work) {
    char source[16], weights[16];
    read_type(memory, "src", source);
    read_type(memory, "wei", weights);
    const char *type = *source                                                  ? source
                       : strstr(work->impl, "bf16")                             ? "bf16"
                       : strstr(work->impl, "int8") || strstr(work->impl, "s8") ? "s8"
                                                                                : "f32";
    const bool bytes = strcmp(type, "u8") == 0 || strcmp(type, "s8") == 0;
    const bool wide = strcmp(type, "f32") == 0;
    /* OpenVINO's build quantises the activations inside the primitive. */
    const char *dynamic = strstr(attributes, "dyn_quant_group_size:");
    work->compute = bytes || (dynamic && strchr(dynamic, ':')[1] != '0') ? COMPUTE_INT8
                    : wide && work->unit != RAN_AMX                      ? COMPUTE_F32
                    : strcmp(type, "f64") == 0                           ? COMPUTE_UNKNOWN
                                                                         : COMPUTE_BF16;
    const char *format = bytes                                            ? "a8w8"
                         : starts(weights, "f4_")                         ? "womxfp4"
                         : starts(weights, "s4") || starts(weights, "u4") ? "woi4"
                         : starts(weights, "s8") || starts(weights, "u8") ? "woi8"
                                                                          : type;
    KEEP(work->format, format, SIZE_MAX);
}

/* Takes the time off the end of the fields. Commas in numbers split them, and so add fields. */
static double take_time(char **fields, size_t *count, size_t usual) {
    const char *at = fields[--*count];
    const size_t digits = strspn(at, "0123456789");
    if (*count >= usual && is_digits(fields[*count - 1]) && digits && at[digits] != '.') {
        fields[*count][-1] = ',';
        at = fields[--*count];
    }
    const double ms = scan_time(&at);
    /* What may follow is a colour code, a quote, or the prefix of another process's line. */
    return !*at || strchr(" \t\x1b\"'\\([|", *at) ? ms : NAN;
}

/* `fields` are those after "exec". */
static line_verdict read_exec(tally *sum, char **fields, size_t count) {
    const bool on_cpu = count && starts(*fields, "cpu") && !strstr(*fields, "gpu");
    const bool has_engine = on_cpu || (count && strstr(*fields, "gpu"));
    fields += has_engine;
    count -= has_engine;
    const size_t usual = has_engine ? 8 : 7;
    while (count && !*fields[count - 1]) {
        count--;
    }
    /* Some versions leave one field out. */
    const double ms = count + 1 >= usual ? take_time(fields, &count, usual) : NAN;
    if (isnan(ms) || !isalpha((unsigned char)**fields) ||
        !strpbrk(fields[count - 1], "0123456789*")) {
        return LINE_DAMAGED;
    }
    log_work work;
    memset(&work, 0, sizeof work);
    KEEP(work.op, fields[0], SIZE_MAX);
    KEEP(work.impl, fields[1], SIZE_MAX);
    work.unit = has_engine && !on_cpu ? RAN_OFF_CPU : unit_in_name(work.impl);
    work.threads = sum->threads;
    if (strcmp(work.op, "matmul") == 0 || strcmp(work.op, "inner_product") == 0) {
        work.kind = WORK_MATMUL;
    } else if (strcmp(work.op, "gemm_api") == 0 || strcmp(work.op, "convolution") == 0) {
        work.kind = WORK_PRODUCT;
    }
    if (work.kind != WORK_OTHER) {
        read_problem(fields[count - 1], &work);
        read_types(fields[3], count > 4 ? fields[4] : "", &work);
    }
    tally_add(sum, &work, ms);
    return LINE_USED;
}

static void read_header(tally *sum, const char *words) {
    const char *at = strstr(words, "nthr:");
    if (at) {
        at += strlen("nthr:");
        sum->threads = threads_from(scan_count(&at));
    } else if ((at = strstr(words, "isa:")) || (at = strstr(words, "Detected ISA is"))) {
        at += *at == 'i' ? strlen("isa:") : strlen("Detected ISA is");
        KEEP(sum->cpu, at + (*at == ' '), SIZE_MAX);
        const bool wide = strstr(at, "AVX-512") || strstr(at, "AVX10");
        if (sum->best_unit != LOG_AMX) {
            sum->best_unit = strstr(at, "AMX") ? LOG_AMX : wide ? LOG_AVX512 : LOG_AVX2;
        }
    } else if ((at = strstr(words, "DNN v")) || (at = strstr(words, "DNNL v"))) {
        at = strchr(at, 'v') + 1;
        KEEP(sum->version, at, strcspn(at, " ,"));
    }
}

/* One record: what follows "_verbose,". */
static line_verdict read_record(tally *sum, const char *from, size_t length, bool of_graph) {
    char copy[LONGEST_RECORD];
    if (length >= sizeof copy) {
        return LINE_DAMAGED;
    }
    memcpy(copy, from, length);
    copy[length] = '\0';
    char *fields[MOST_FIELDS], *rest = copy;
    const char *word = strsep(&rest, ",");
    bool of_primitive = !of_graph;
    /* The format's version, a time stamp and the component come first, in some order. */
    for (; rest; word = strsep(&rest, ",")) {
        if (strcmp(word, "graph") == 0 || strcmp(word, "ukernel") == 0) {
            of_primitive = false;
        } else if (!isdigit((unsigned char)word[*word == 'v']) && strcmp(word, "primitive") != 0) {
            break;
        }
    }
    if (!rest) {
        return LINE_DAMAGED;
    }
    if (strcmp(word, "info") == 0) {
        read_header(sum, rest);
    }
    /* A graph's time covers that of its primitives, which have their own lines. */
    if (strcmp(word, "exec") != 0 || !of_primitive) {
        return LINE_UNTIMED;
    }
    size_t count = 0;
    while (rest && count < MOST_FIELDS) {
        fields[count++] = strsep(&rest, ",");
    }
    return rest ? LINE_DAMAGED : read_exec(sum, fields, count);
}

typedef struct {
    const char *start, *body; /* NULL if there is none */
    bool of_graph;
} marker;

static marker find_marker(const char *line) {
    static const char tail[] = "_verbose,";
    static const char *const names[] = {"onednn_graph", "onednn", "dnnl", "mkldnn"};
    for (const char *at = line; (at = strstr(at, tail)); at++) {
        for (size_t i = 0; i < COUNT_OF(names); i++) {
            const size_t length = strlen(names[i]);
            if ((size_t)(at - line) >= length && starts(at - length, names[i])) {
                return (marker){at - length, at + strlen(tail), i == 0};
            }
        }
    }
    return (marker){0};
}

/* A record may follow any prefix, and processes that share a pipe put several on one line. */
static line_verdict read_line(tally *sum, const char *line, void *state) {
    (void)state;
    line_verdict worst = LINE_FOREIGN;
    for (marker at = find_marker(line), next; at.start; at = next) {
        next = find_marker(at.body);
        const size_t length = next.start ? (size_t)(next.start - at.body) : strlen(at.body);
        const line_verdict verdict = read_record(sum, at.body, length, at.of_graph);
        worst = verdict > worst ? verdict : worst;
    }
    return worst;
}

const importer importer_onednn = {
    .name = "onednn",
    .provider = "onednn",
    .advice = "run the program with ONEDNN_VERBOSE=1",
    .line = read_line,
};
