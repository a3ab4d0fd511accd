/* Keeps the buffers that a thread declares, and holds its tile loads and stores to them. */
#include "checks.h"

#include <stdio.h>
#include <stdlib.h>

static bool holds(const declared_buffer *buffer, uintptr_t start, size_t bytes) {
    return start >= buffer->start && bytes <= buffer->bytes &&
           start - buffer->start <= buffer->bytes - bytes;
}

static bool replaces(const declared_buffer *added, const declared_buffer *old) {
    const bool lies_over = (added->note.role != AMX_BUFFER_OTHER || added->bytes < old->bytes) &&
                           old->note.role == AMX_BUFFER_OTHER &&
                           holds(old, added->start, added->bytes);
    return !lies_over && ranges_overlap(added->start, added->bytes, old->start, old->bytes);
}

static void declare(buffer_list *list, const amx_event *event) {
    const declared_buffer added = {(uintptr_t)event->address, event->bytes,
                                   event->buffer ? *event->buffer : (amx_buffer_note){0},
                                   event->site};
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++) {
        if (!replaces(&added, &list->items[i])) {
            list->items[kept++] = list->items[i];
        }
    }
    list->count = kept;
    if (list->count == list->capacity) {
        const size_t capacity = 2 * list->capacity + 8;
        declared_buffer *grown = realloc(list->items, capacity * sizeof *grown);
        if (!grown) {
            list->incomplete = true;
            findings_mark_incomplete();
            return;
        }
        list->items = grown;
        list->capacity = capacity;
    }
    list->items[list->count++] = added;
}

static size_t leading_rows_within(const declared_buffer *buffer, const footprint *access) {
    size_t row = 0;
    while (row < access->rows && holds(buffer, row_start(access, row), access->bytes)) {
        row++;
    }
    return row;
}

static size_t distance(const declared_buffer *buffer, uintptr_t address) {
    if (address < buffer->start) {
        return buffer->start - address;
    }
    return holds(buffer, address, 1) ? 0 : address - buffer->start - buffer->bytes + 1;
}

/* Blames the buffer nearest to the first row; of two that both hold it, the enclosing one.
 *
 * A buffer with a name in place of a line was declared on behalf of code that may have others of
 * its own, so it is blamed only within its guard page. False if there is none to blame. */
static bool report_overrun(const buffer_list *list, const amx_event *event) {
    enum { GUARD_BYTES = 4096 };
    const footprint access = event_footprint(event);
    const declared_buffer *meant = &list->items[0];
    for (size_t i = 1; i < list->count; i++) {
        if (distance(&list->items[i], access.first) < distance(meant, access.first)) {
            meant = &list->items[i];
        }
    }
    char name[96];
    if (meant->site.line) {
        snprintf(name, sizeof name, "the %zu-byte buffer declared at line %d", meant->bytes,
                 meant->site.line);
    } else if (distance(meant, access.first) <= GUARD_BYTES) {
        snprintf(name, sizeof name, "the %zu bytes of %s", meant->bytes, meant->site.file);
    } else {
        return false;
    }
    const size_t row = leading_rows_within(meant, &access);
    const uintptr_t start = row_start(&access, row);
    const bool before = start < meant->start;
    findings_add(HAZARD_OUT_OF_BOUNDS, event->site,
                 "row %zu of a %s of tile %d (%zu rows of %zu bytes, stride %td) %s %zu bytes %s "
                 "%s",
                 row, transfer_name(event), event->tile, access.rows, access.bytes, access.stride,
                 before ? "starts" : "ends",
                 before ? meant->start - start : start + access.bytes - meant->start - meant->bytes,
                 before ? "before" : "past", name);
    return true;
}

/* All rows must lie in one buffer, or running on into a neighbour would pass. */
static bool check_bounds(const buffer_list *list, const amx_event *event) {
    if (list->count == 0 || list->incomplete) {
        return true;
    }
    const footprint access = event_footprint(event);
    for (size_t i = 0; i < list->count; i++) {
        if (leading_rows_within(&list->items[i], &access) == access.rows) {
            return true;
        }
    }
    return !report_overrun(list, event);
}

bool buffers_see(buffer_list *list, const amx_event *event) {
    if (event->kind == AMX_EVENT_TILE_LOAD || event->kind == AMX_EVENT_TILE_STORE) {
        return check_bounds(list, event);
    }
    if (event->kind == AMX_EVENT_BUFFER) {
        declare(list, event);
    } else if (event_releases(event)) {
        buffers_free(list);
    }
    return true;
}

const declared_buffer *buffers_operand_at(const buffer_list *list, uintptr_t address) {
    for (size_t i = 0; i < list->count; i++) {
        if (list->items[i].note.role != AMX_BUFFER_OTHER && holds(&list->items[i], address, 1)) {
            return &list->items[i];
        }
    }
    return NULL;
}

void buffers_free(buffer_list *list) {
    free(list->items);
    *list = (buffer_list){0};
}
