/* Any bytes are refused with one line, or are a trace that can be walked and translated. */
#include "tests/fuzz/fuzz.h"
#include "tools/emulator/tracer.h"
#include "tools/trace/translate.h"

#include <stdlib.h>
#include <string.h>

/* Entries, whole and broken. They cannot hold a zero, so the target adds the end. */
#define SITE(length, words) "\x03\x01\x40\x10\x80\x01\x40\x01" length words
const char *const fuzz_pieces[] = {
    SITE("\x18", "tileloadd tmm4, ds:[rax]"),
    SITE("\x1b", "vaddps zmm99{k1}, zmm2, [x]"),
    SITE("\x08", "vpmovdb "),
    SITE("\x04", "lock"),
    "\x01\x01",
    "\x09\x02",
    "\x12\x7f",
    "\xfa\x01\x03",
    "\x04\x02hi",
    "\x04\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01",
    "\x07",
    "\xff",
    NULL,
};
size_t fuzz_accepted;

static void translate_all(const trace *record) {
    for (size_t i = 0; i < record->site_count; i++) {
        const trace_translation made = trace_translate(&record->sites[i]);
        require(made.count <= TRACE_MOST_EVENTS);
        for (const timing_event *event = made.events; event < made.events + made.count; event++) {
            require((event->to | event->from[0] | event->from[1] | event->from[2]) <
                    TIMING_REGISTERS);
            require((event->tile | event->a | event->b) < AMX_TILES);
        }
    }
}

static void walk(const trace *record) {
    enum { ENOUGH = 10000 }; /* a few bytes can stand for billions */
    trace_cursor at = trace_start(record);
    uint64_t count = 0;
    for (trace_item item; count < ENOUGH && (item = trace_next(&at)) != TRACE_END;) {
        count += item == TRACE_INSTRUCTION;
        require(at.site < record->site_count);
        require(item != TRACE_NOTE || at.note + at.note_bytes <= record->data + record->bytes);
    }
    require(count == (record->instructions < ENOUGH ? record->instructions : ENOUGH));
    trace_stop(&at);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const size_t head = strlen(TRACER_SIGNATURE), bytes = head + size + 1;
    uint8_t *file = memcpy(must_allocate(bytes, 1), TRACER_SIGNATURE, head + 1);
    memcpy(file + head, data, size);
    trace record;
    fault why = {""};
    if (trace_parse(file, bytes, &record, &why)) {
        translate_all(&record);
        walk(&record);
        trace_free(&record);
        fuzz_accepted++;
    } else {
        require(*why.message && !strchr(why.message, '\n'));
    }
    return 0;
}
