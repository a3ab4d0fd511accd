#include "tools/trace/reader.h"

#include "tools/emulator/tracer.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { SIGNATURE_BYTES = sizeof TRACER_SIGNATURE - 1, TAG_MASK = (1 << TRACER_TAG_BITS) - 1 };
enum { MOST_SITES = 1 << 22, MOST_ROWS = 16, MOST_ROW_BYTES = 1 << 20, NO_TAG = TAG_MASK + 1 };
#define MOST_INSTRUCTIONS (UINT64_C(1) << 40)

/* Once it has run out, `at` is NULL and all numbers are 0. */
typedef struct {
    const uint8_t *at, *end;
} input;

static inline uint64_t take(input *in) {
    uint64_t number = 0;
    for (unsigned shift = 0; in->at && in->at < in->end && shift < 64; shift += 7) {
        const uint8_t byte = *in->at++;
        number |= (uint64_t)(byte & 127) << shift;
        if (byte < 128) {
            return number;
        }
    }
    in->at = NULL;
    return 0;
}

static uint64_t take_signed(input *in) {
    const uint64_t number = take(in);
    return number >> 1 ^ -(number & 1);
}

static const uint8_t *take_bytes(input *in, size_t *bytes) {
    *bytes = take(in);
    const uint8_t *start = in->at;
    in->at = start && *bytes <= (size_t)(in->end - start) ? start + *bytes : NULL;
    return in->at ? start : NULL;
}

static bool take_site(input *in, trace_site *site) {
    const uint64_t rip = take(in), bytes = take(in), rows = take(in), stride = take_signed(in);
    const uint64_t lanes = take(in), part = take(in);
    *site = (trace_site){
        rip, (uint32_t)bytes, (uint8_t)rows, (uint8_t)lanes, (uint8_t)part, (int64_t)stride, ""};
    size_t length;
    const uint8_t *words = take_bytes(in, &length);
    for (size_t i = 0; words && i < length && i < sizeof site->text - 1; i++) {
        site->text[i] = (char)(words[i] >= ' ' && words[i] <= '~' ? words[i] : '?');
    }
    return words && bytes <= MOST_ROW_BYTES && rows <= MOST_ROWS && lanes <= TRACER_ALL_LANES &&
           part < TRACER_ALL_LANES;
}

/* False if the record is damaged. */
static bool scan(trace *record, input *in) {
    record->sites = must_grow(NULL, 0, sizeof *record->sites);
    record->sites[record->site_count++] = (trace_site){0};
    for (bool sound = true; sound && in->at;) {
        const uint64_t head = take(in);
        size_t bytes;
        record->instructions += head >> TRACER_TAG_BITS;
        if (record->instructions > MOST_INSTRUCTIONS) {
            return false;
        }
        switch (head & TAG_MASK) {
        case TRACER_TAG_END:
            return in->at == in->end;
        case TRACER_TAG_NEXT:
            sound = take(in) < record->site_count;
            break;
        case TRACER_TAG_STEP:
            take(in);
            break;
        case TRACER_TAG_SITE:
            record->sites = must_grow(record->sites, record->site_count, sizeof *record->sites);
            sound = take_site(in, &record->sites[record->site_count++]) &&
                    record->site_count <= MOST_SITES;
            break;
        case TRACER_TAG_NOTE:
            take_bytes(in, &bytes);
            break;
        default:
            return false;
        }
    }
    return false;
}

bool trace_parse(uint8_t *data, size_t bytes, trace *out, fault *why) {
    *out = (trace){.data = data, .bytes = bytes};
    const bool is_trace =
        bytes >= SIGNATURE_BYTES && memcmp(data, TRACER_SIGNATURE, SIGNATURE_BYTES) == 0;
    if (is_trace && scan(out, &(input){data + SIGNATURE_BYTES, data + bytes})) {
        return true;
    }
    trace_free(out);
    return refuse(why, is_trace ? "the trace is damaged or cut short" : "it is not a trace");
}

bool trace_load(const char *path, trace *out, fault *why) {
    *out = (trace){0};
    struct stat about;
    if (stat(path, &about) == 0 && !S_ISREG(about.st_mode)) {
        return refuse(why, "cannot read %s: it is not a file", path);
    }
    FILE *file = fopen(path, "rbe");
    uint8_t *data = file && fstat(fileno(file), &about) == 0 ? malloc(about.st_size + 1) : NULL;
    const size_t bytes = data ? fread(data, 1, about.st_size, file) : 0;
    fault cause;
    fault_set(&cause, "%s", strerror(errno));
    if (file) {
        fclose(file);
    }
    return (data && trace_parse(data, bytes, out, &cause)) ||
           refuse(why, "cannot read %s: %s", path, cause.message);
}

void trace_free(trace *record) {
    free(record->data);
    free(record->sites);
    *record = (trace){0};
}

trace_cursor trace_start(const trace *record) {
    return (trace_cursor){.at = record->data + SIGNATURE_BYTES,
                          .end = record->data + record->bytes,
                          .history = must_allocate(record->site_count, sizeof(trace_history)),
                          .tag = NO_TAG};
}

void trace_stop(trace_cursor *cursor) { free(cursor->history); }

/* An entry's tag takes effect after its instructions, so it waits in the cursor until then. */
trace_item trace_next_surprise(trace_cursor *cursor) {
    input in = {cursor->at, cursor->end};
    trace_history *history = cursor->history, *latest = &history[cursor->site];
    bool noted = false;
    while (cursor->expected == 0 && !noted) {
        switch (cursor->tag) {
        case TRACER_TAG_END:
            cursor->at = in.at;
            return TRACE_END;
        case TRACER_TAG_NEXT:
            latest->next = (uint32_t)take(&in);
            break;
        case TRACER_TAG_STEP:
            history[latest->next].step = take_signed(&in);
            break;
        case TRACER_TAG_SITE:
            take_site(&in, &(trace_site){0});
            break;
        case TRACER_TAG_NOTE:
            cursor->note = take_bytes(&in, &cursor->note_bytes);
            noted = true;
        }
        const uint64_t head = take(&in);
        cursor->expected = head >> TRACER_TAG_BITS;
        cursor->tag = head & TAG_MASK;
    }
    cursor->at = in.at;
    return noted ? TRACE_NOTE : TRACE_INSTRUCTION;
}

trace_item trace_next_note(trace_cursor *cursor) {
    trace_item item;
    do {
        cursor->expected = 0;
    } while ((item = trace_next_surprise(cursor)) == TRACE_INSTRUCTION);
    return item;
}
