#include "tools/trace/translate.h"

#include "tools/emulator/tracer.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_OPERANDS = 4, LINE_BYTES = 64, VECTORS = 32, MASKS = 8 };

typedef struct {
    char name[24];
    bool locked, zeroing;
    uint8_t mask;
    int count, memory;                /* the operand that is in memory, or -1 */
    uint8_t registers[MOST_OPERANDS]; /* the model's numbers, or those of tiles; else 0 */
    bool vector;                      /* some operand is a vector or a mask */
} instruction;

/* The micro-operations of Golden Cove's 512-bit forms. The first row that fits counts, and
 * amx/isa/vec_trace.h counts the same for the instructions that it stands for. */
static const struct {
    const char *starts;
    struct {
        uint8_t unit, count;
    } work[2];
} costs[] = {
    {"dpbf16ps", {{TIMING_DOT_BF16, 1}}},
    {"pdp", {{TIMING_DOT_INT8, 1}}},
    {"div sqrt", {{TIMING_DIVIDE, 1}}},
    {"cvtne2ps2bf16", {{TIMING_SHUFFLE, 2}, {TIMING_FLOAT, 1}}},
    {"cvtneps2bf16 cvtps2ph cvtph2ps cvtps2pd cvtpd2ps cvtsi2",
     {{TIMING_SHUFFLE, 1}, {TIMING_FLOAT, 1}}},
    {"rcp14p rsqrt14p", {{TIMING_SHIFT, 2}, {TIMING_LOGIC, 1}}},
    {"pmulld rndscale round", {{TIMING_FLOAT, 2}}},
    {"permt2w permi2w permt2b permi2b hadd phadd", {{TIMING_SHUFFLE, 2}, {TIMING_LOGIC, 1}}},
    {"pmovzx pmovsx pmovm2 pslldq psrldq", {{TIMING_SHUFFLE, 1}}},
    {"pmovmsk movmsk pmovb2m pmovw2m pmovd2m pmovq2m", {{TIMING_SHIFT, 1}}},
    {"pmov pcompress compress pexpand expand pinsr", {{TIMING_SHUFFLE, 2}}},
    {"perm shuf pshuf unpck punpck pack align palignr insert extract pextr broadcast pbroadcast "
     "pmultishift mov cmp pcmp ptest fpclass kmov kshift kunpck",
     {{TIMING_SHUFFLE, 1}}},
    {"psll psrl psra pshl pshr pro pmin pmax pabs pavg padds paddus psubs psubus k",
     {{TIMING_SHIFT, 1}}},
    {"add sub mul fm fnm max min cvt scalef reduce range getexp getmant fixup rcp rsqrt pmul pmadd "
     "comi ucomi",
     {{TIMING_FLOAT, 1}}},
    {"", {{TIMING_LOGIC, 1}}},
};

static const char copies[] = "mova movu movdq movnt lddqu";
static const char loads_alone[] = "mov lddqu kmov broadcast pbroadcastd pbroadcastq";
static const char stores_alone[] = "mov kmov extract";
static const char accumulates[] = "fm fnm dp pdp pternlog permt2 permi2 fixup pshldv pshrdv";

/* Whether the name starts with one of the words. An empty list fits all. */
static bool starts(const char *name, const char *words) {
    do {
        const size_t length = strcspn(words, " ");
        if (strncmp(name, words, length) == 0) {
            return true;
        }
        words += length + (words[length] == ' ');
    } while (*words);
    return false;
}

static uint8_t number_at(const char *digits, unsigned limit) {
    return (uint8_t)(strtoul(digits, NULL, 10) % limit);
}

static void read_operand(const char *at, size_t length, instruction *in) {
    uint8_t *number = &in->registers[in->count];
    if (memchr(at, '[', length) || memchr(at, ':', length)) {
        in->memory = in->memory < 0 ? in->count : in->memory; /* a string move has two */
    } else if (starts(at, "xmm ymm zmm")) {
        *number = 1 + number_at(at + 3, VECTORS);
        in->vector = true;
    } else if (starts(at, "tmm")) {
        *number = number_at(at + 3, AMX_TILES);
    } else if (at[0] == 'k' && isdigit((unsigned char)at[1])) {
        *number = TRACE_FIRST_MASK + number_at(at + 1, MASKS);
        in->vector = true;
    }
    in->count++;
}

static instruction read_text(const char *at) {
    instruction in = {.memory = -1, .locked = starts(at, "lock"), .zeroing = strstr(at, "{z}")};
    const char *mask = strstr(at, "{k");
    in.mask = mask ? TRACE_FIRST_MASK + number_at(mask + 2, MASKS) : 0;
    at += starts(at, "lock rep") ? strcspn(at, " ") : 0;
    at += strspn(at, " ");
    size_t length = strcspn(at, " ");
    /* The SSE, AVX and AVX-512 forms share their rows in the lists above. */
    const size_t skip = *at == 'v';
    snprintf(in.name, sizeof in.name, "%.*s", (int)(length - skip), at + skip);
    for (at += length; *(at += strspn(at, ", ")) && in.count < MOST_OPERANDS; at += length) {
        length = strcspn(at, ",");
        read_operand(at, length, &in);
    }
    return in;
}

static timing_event *add(trace_translation *out, timing_kind kind, uint32_t bytes) {
    timing_event *event = &out->events[out->count++];
    *event = (timing_event){.kind = kind, .bytes = bytes, .rows = 1, .count = 1};
    return event;
}

static void add_tile(trace_translation *out, const instruction *in, const trace_site *site) {
    const bool load = starts(in->name, "tileload"), store = starts(in->name, "tilestore");
    const timing_kind kind = load                              ? TIMING_TILE_LOAD
                             : store                           ? TIMING_TILE_STORE
                             : starts(in->name, "tdp")         ? TIMING_TILE_DOT
                             : starts(in->name, "tilezero")    ? TIMING_TILE_ZERO
                             : starts(in->name, "tilerelease") ? TIMING_TILE_RELEASE
                                                               : TIMING_TILE_CONFIGURE;
    const uint32_t bytes = site->bytes < LINE_BYTES ? site->bytes : LINE_BYTES;
    timing_event *event = add(out, kind, load || store ? bytes : 0);
    event->tile = in->registers[store] % AMX_TILES;
    event->a = in->registers[1] % AMX_TILES;
    event->b = in->registers[2] % AMX_TILES;
    event->rows = site->rows;
    event->stride = site->stride;
    event->streaming = strstr(in->name, "t1");
}

static void add_scalar(trace_translation *out, const instruction *in, const trace_site *site) {
    out->sets_flags = starts(in->name, "cmp test add sub and inc dec");
    out->jumps = in->name[0] == 'j' && !starts(in->name, "jmp");
    if (starts(in->name, "prefetch")) {
        add(out, TIMING_PREFETCH, 1)->hint = starts(in->name, "prefetchw")    ? TIMING_FOR_WRITE
                                             : starts(in->name, "prefetcht1") ? TIMING_T1
                                             : starts(in->name, "prefetcht2") ? TIMING_T2
                                                                              : TIMING_T0;
    } else if (starts(in->name, "lfence")) {
        add(out, TIMING_LOAD_FENCE, 0);
    } else if (starts(in->name, "mfence") || in->locked) {
        add(out, TIMING_MEMORY_FENCE, 0);
    } else if (site->bytes) {
        const bool reads_only = starts(in->name, "cmp test bt push call jmp mul imul div idiv ld");
        const bool store = in->memory == 0 && site->part == 0 && !reads_only;
        add(out, store ? TIMING_SCALAR_STORE : TIMING_SCALAR_LOAD, site->bytes);
    }
    out->plain = out->count == 0;
}

/* A masked move reaches only as far as its last lane. */
static uint32_t bytes_moved(const instruction *in, const trace_site *site) {
    if (!in->mask || !starts(in->name, copies)) {
        return site->bytes;
    }
    const uint32_t lane = strstr(in->name, "u8")                             ? 1
                          : strstr(in->name, "16")                           ? 2
                          : strstr(in->name, "64") || strstr(in->name, "pd") ? 8
                                                                             : 4;
    return lane * site->lanes < site->bytes ? lane * site->lanes : site->bytes;
}

/* Lists up to three registers that the instruction reads. */
static void list_sources(const instruction *in, uint8_t from[3]) {
    const bool merges = in->mask && !in->zeroing && in->registers[0] < TRACE_FIRST_MASK;
    const bool in_place = in->count == 2 && starts(in->name, "add sub mul and or xor padd psub");
    const bool reads_first =
        merges || in_place || starts(in->name, accumulates) || starts(in->name, "kortest ktest");
    size_t count = 0;
    for (int i = !reads_first; i <= in->count && count < 3; i++) {
        from[count] = i == in->count    ? in->mask
                      : i != in->memory ? in->registers[i]
                      : i > 0           ? TRACE_TEMPORARY
                                        : 0;
        /* Bochs names an FMA's accumulator twice. */
        if (from[count] && !memchr(from, from[count], count)) {
            count++;
        } else {
            from[count] = 0;
        }
    }
}

static void add_work(trace_translation *out, const instruction *in, uint8_t to) {
    size_t row = 0;
    while (!starts(in->name, costs[row].starts)) {
        row++;
    }
    const bool blend = starts(in->name, copies), twice = costs[row].work[1].count;
    timing_event *event = add(out, TIMING_VECTOR, 0);
    event->unit = blend ? TIMING_LOGIC : costs[row].work[0].unit;
    event->count = costs[row].work[0].count;
    event->to = twice ? TRACE_TEMPORARY : to;
    list_sources(in, event->from);
    if (twice) {
        *add(out, TIMING_VECTOR, 0) = (timing_event){.kind = TIMING_VECTOR,
                                                     .unit = costs[row].work[1].unit,
                                                     .count = costs[row].work[1].count,
                                                     .to = to,
                                                     .from = {TRACE_TEMPORARY}};
    }
}

static void add_vector(trace_translation *out, const instruction *in, const trace_site *site) {
    const uint32_t bytes = bytes_moved(in, site);
    const uint8_t *registers = in->registers, first = registers[0] ? registers[0] : TRACE_TEMPORARY;
    const bool by_lane = strstr(in->name, "gather") || strstr(in->name, "scatter");
    const bool zeroes = starts(in->name, "xor pxor") && in->count >= 2 && in->memory < 0 &&
                        registers[in->count - 1] == registers[in->count - 2];
    if (in->memory >= 0 && bytes == 0) {
        out->plain = true;
    } else if (in->memory == 0) {
        const bool alone = by_lane || starts(in->name, stores_alone);
        if (!alone) {
            add_work(out, in, TRACE_TEMPORARY);
        }
        timing_event *store = add(out, TIMING_VECTOR_STORE, bytes);
        store->from[0] = alone ? registers[1] : TRACE_TEMPORARY;
        store->streaming = starts(in->name, "movnt");
    } else if (in->memory > 0) {
        const bool alone = by_lane || starts(in->name, loads_alone);
        timing_event *load = add(out, TIMING_VECTOR_LOAD, bytes);
        load->to = alone ? first : TRACE_TEMPORARY;
        load->fused = !alone || site->part > 0;
        if (!alone) {
            add_work(out, in, first);
        }
    } else if (!in->mask && (zeroes || starts(in->name, copies))) {
        /* Renaming does these. */
        timing_event *rename = add(out, TIMING_SCALAR, 0);
        rename->to = first;
        rename->from[0] = zeroes ? 0 : registers[1];
    } else {
        add_work(out, in, first);
    }
}

trace_translation trace_translate(const trace_site *site) {
    const instruction in = read_text(site->text);
    trace_translation out = {0};
    if (starts(in.name, "tile tdp ldtilecfg")) {
        add_tile(&out, &in, site);
    } else if (in.vector) {
        add_vector(&out, &in, site);
    } else {
        add_scalar(&out, &in, site);
    }
    return out;
}
