#include "tools/trace/call.h"

#include <stdlib.h>
#include <string.h>

#define MOST_SPAN_BYTES (UINT64_C(1) << 38)

trace_note trace_note_at(const trace_cursor *cursor) {
    trace_note note = {.kind = NOTE_OTHER};
    if (cursor->note_bytes >= sizeof note) {
        memcpy(&note, cursor->note, sizeof note);
    }
    return note;
}

static void add_range(trace_range **list, size_t *count, trace_note note) {
    *list = must_grow(*list, *count, sizeof **list);
    (*list)[(*count)++] = (trace_range){note.address, note.bytes};
}

static bool add_buffer(trace_call *call, trace_note note) {
    trace_range *span = &call->span;
    span->address = call->buffer_count ? span->address : note.address;
    const uint64_t offset = note.address - span->address;
    const bool in_order = offset >= span->bytes && offset < MOST_SPAN_BYTES;
    span->bytes = offset + note.bytes;
    add_range(&call->buffers, &call->buffer_count, note);
    return in_order && note.bytes < MOST_SPAN_BYTES;
}

static bool read_notes(trace_call *call) {
    bool sound = true, ended = false;
    trace_cursor cursor = trace_start(call->record);
    while (trace_next_note(&cursor) != TRACE_END) {
        const trace_note note = trace_note_at(&cursor);
        if (note.kind == NOTE_BUFFER) {
            sound &= add_buffer(call, note);
        } else if (note.kind == NOTE_COLD) {
            add_range(&call->cold, &call->cold_count, note);
            sound &= note.bytes < MOST_SPAN_BYTES;
        } else if (note.kind == NOTE_OUTCOME && cursor.note_bytes == sizeof call->outcome) {
            trace_outcome *told = memcpy(&call->outcome, cursor.note, sizeof *told);
            told->impl[sizeof told->impl - 1] = told->kernel[sizeof told->kernel - 1] =
                told->note[sizeof told->note - 1] = '\0';
            ended = true;
        }
    }
    trace_stop(&cursor);
    return sound && ended;
}

static uint16_t name_number(trace_call *call, const char *words) {
    const size_t length = strcspn(words, " ");
    for (size_t i = 1; i < call->name_count; i++) {
        if (strncmp(call->names[i].text, words, length) == 0 && !call->names[i].text[length]) {
            return (uint16_t)i;
        }
    }
    if (call->name_count == TIMING_SITES) {
        return 0;
    }
    call->names = must_grow(call->names, call->name_count, sizeof *call->names);
    call->names[call->name_count] = label_of("%.*s", (int)length, words);
    return (uint16_t)call->name_count++;
}

bool trace_call_open(const trace *record, trace_call *out, fault *why) {
    *out = (trace_call){.record = record,
                        .sites = must_allocate(record->site_count, sizeof *out->sites)};
    name_number(out, "other");
    for (size_t i = 0; i < record->site_count; i++) {
        trace_translation *site = &out->sites[i];
        *site = trace_translate(&record->sites[i]);
        for (size_t j = 0; j < site->count; j++) {
            site->events[j].site = name_number(out, record->sites[i].text);
        }
    }
    return read_notes(out) || refuse(why, "the trace is not of a provider's call");
}

void trace_call_close(trace_call *call) {
    free(call->sites);
    free(call->names);
    free(call->buffers);
    free(call->cold);
}

size_t trace_buffer_at(const trace_call *call, uint64_t address) {
    size_t low = 0, high = call->buffer_count;
    while (low < high) {
        const size_t middle = (low + high) / 2;
        const trace_range buffer = call->buffers[middle];
        if (address - buffer.address < buffer.bytes) {
            return middle;
        }
        *(address < buffer.address ? &high : &low) = middle + (address > buffer.address);
    }
    return call->buffer_count;
}
