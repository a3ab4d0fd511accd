#include "tests/trace/writer.h"

#include "tests/tools/check.h"
#include "tools/emulator/tracer.h"

static void put_raw(writer *w, const void *data, size_t bytes) {
    for (size_t i = 0; i < bytes; i++) {
        w->data = must_grow(w->data, w->bytes, 1);
        w->data[w->bytes++] = ((const uint8_t *)data)[i];
    }
}

static void put(writer *w, uint64_t number) {
    do {
        put_raw(w, &(uint8_t){(number & 127) | (number > 127 ? 128 : 0)}, 1);
    } while (number >>= 7);
}

static void put_tag(writer *w, tracer_tag tag) {
    if (w->bytes == 0) {
        put_raw(w, TRACER_SIGNATURE, strlen(TRACER_SIGNATURE));
    }
    put(w, w->pending << TRACER_TAG_BITS | tag);
    w->pending = 0;
}

static void put_bytes(writer *w, const void *data, size_t bytes) {
    put(w, bytes);
    put_raw(w, data, bytes);
}

uint32_t write_site(writer *w, const char *words, uint32_t bytes) {
    const bool tile = strncmp(words, "tile", 4) == 0 && bytes;
    const uint64_t fields[] = {w->sites,         bytes, tile ? 16 : 1, tile ? 2 * 64 : 0,
                               TRACER_ALL_LANES, 0};
    put_tag(w, TRACER_TAG_SITE);
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        put(w, fields[i]);
    }
    put_bytes(w, words, strlen(words));
    assert_true(w->sites + 1 < WRITER_MOST_SITES);
    return ++w->sites;
}

void write_instruction(writer *w, uint32_t site, uint64_t address) {
    const uint64_t step = address - w->addresses[site];
    put_tag(w, TRACER_TAG_NEXT);
    put(w, site);
    put_tag(w, TRACER_TAG_STEP);
    put(w, step >> 63 ? ~(step << 1) : step << 1);
    w->addresses[site] = address;
    w->pending = 1;
}

void write_repeats(writer *w, uint64_t count) { w->pending += count; }

void write_note(writer *w, trace_note_kind kind, uint64_t address, uint64_t bytes) {
    put_tag(w, TRACER_TAG_NOTE);
    put_bytes(w, &(trace_note){kind, address, bytes}, sizeof(trace_note));
}

void write_end(writer *w) {
    static const trace_outcome well = {.head.kind = NOTE_OUTCOME, .impl = "by hand"};
    put_tag(w, TRACER_TAG_NOTE);
    put_bytes(w, &well, sizeof well);
    put_tag(w, TRACER_TAG_END);
}

trace write_trace(writer *w) {
    trace record;
    fault why;
    write_end(w);
    assert_true(trace_parse(w->data, w->bytes, &record, &why));
    return record;
}
