#include "tools/trace/survey.h"

#include <stdlib.h>
#include <string.h>

/* What a slice holds, and rough quarters of a cycle for each, which only weigh the slices. */
enum { PRODUCTS, TILE_LOADS, TILE_STORES, VECTORS, PREFETCHES, OTHERS, NEW_LINES, KINDS };
static const unsigned quarters[KINDS] = {64, 16, 64, 3, 2, 1, 32};
enum { SLICE_QUARTERS = 80000, NEGLIGIBLE_QUARTERS = 2048 };

line_set line_set_new(trace_range span) {
    return (line_set){span, must_allocate(span.bytes / TRACE_LINE / 64 + 1, sizeof(uint64_t))};
}

size_t line_set_add_rows(line_set *set, const timing_event *access, uint64_t address) {
    size_t added = 0;
    for (size_t row = 0; row < access->rows; row++, address += (uint64_t)access->stride) {
        const uint64_t offset = address - set->span.address, line = offset / TRACE_LINE;
        if (offset < set->span.bytes) {
            added += !(set->bits[line / 64] >> line % 64 & 1);
            set->bits[line / 64] |= UINT64_C(1) << line % 64;
        }
    }
    return added;
}

/* Buffers start on pages, so no two share a word. */
size_t line_set_count(const line_set *set, trace_range range) {
    enum { WORD_BYTES = 64 * TRACE_LINE };
    const uint64_t start = range.address - set->span.address;
    size_t count = 0;
    for (uint64_t word = start / WORD_BYTES; word * WORD_BYTES < start + range.bytes; word++) {
        count += (size_t)__builtin_popcountll(set->bits[word]);
    }
    return count;
}

static uint8_t kind_of(const trace_translation *site) {
    switch (site->count ? site->events[site->count - 1].kind : TIMING_SCALAR) {
    case TIMING_TILE_DOT:
        return PRODUCTS;
    case TIMING_TILE_LOAD:
        return TILE_LOADS;
    case TIMING_TILE_STORE:
        return TILE_STORES;
    case TIMING_VECTOR:
    case TIMING_VECTOR_LOAD:
    case TIMING_VECTOR_STORE:
        return VECTORS;
    case TIMING_PREFETCH:
        return PREFETCHES;
    default:
        return OTHERS;
    }
}

/* Slices are alike if they lie between the same two notes, and have about the same mixture. */
static void add_slice(trace_survey *out, size_t *counts, unsigned phase) {
    slice made = {.phase = phase, .likeness = phase};
    for (size_t kind = 0; kind < KINDS; kind++) {
        const size_t weight = counts[kind] * quarters[kind];
        made.events += kind == NEW_LINES ? 0 : counts[kind];
        made.effort += (double)weight / 4;
        made.likeness = made.likeness << 4 |
                        (63 - (unsigned)__builtin_clzl(weight / NEGLIGIBLE_QUARTERS * 2 + 1));
        counts[kind] = 0;
    }
    if (made.events) {
        out->slices = must_grow(out->slices, out->slice_count, sizeof *out->slices);
        out->slices[out->slice_count++] = made;
    }
}

trace_survey trace_survey_of(const trace_call *call) {
    trace_survey out = {.used = line_set_new(call->span)};
    uint8_t *kinds = must_allocate(call->record->site_count, 1);
    for (size_t i = 0; i < call->record->site_count; i++) {
        kinds[i] = kind_of(&call->sites[i]);
    }
    trace_cursor at = trace_start(call->record);
    trace_item item;
    while ((item = trace_next(&at)) != TRACE_END &&
           (item != TRACE_NOTE || trace_note_at(&at).kind != NOTE_RUN)) {
    }
    size_t counts[KINDS] = {0}, effort = 0;
    for (unsigned phase = 0; item != TRACE_END;) {
        if ((item = trace_next(&at)) == TRACE_INSTRUCTION) {
            const uint8_t kind = kinds[at.site];
            const size_t fresh =
                at.address && kind != PREFETCHES
                    ? line_set_add(&out.used, call->sites[at.site].events, at.address)
                    : 0;
            counts[kind]++;
            counts[NEW_LINES] += fresh;
            effort += quarters[kind] + quarters[NEW_LINES] * fresh;
        }
        if (item != TRACE_INSTRUCTION || effort >= SLICE_QUARTERS) {
            add_slice(&out, counts, phase);
            phase += item == TRACE_NOTE;
            effort = 0;
        }
    }
    trace_stop(&at);
    free(kinds);
    return out;
}

void trace_survey_free(trace_survey *survey) {
    free(survey->slices);
    free(survey->used.bits);
}
