/* Finds padding in K that is not zero. A load is judged when a product uses it, since only then is
 * its type known. */
#include "checks.h"

/* ---- Padding that a note declares ---- */

static bool is_padding(const declared_buffer *buffer, size_t offset) {
    const amx_buffer_note *note = &buffer->note;
    const size_t in_period = note->period ? offset % note->period : offset;
    if (offset >= buffer->bytes || in_period < note->tail) {
        return false;
    }
    const size_t row_stride = note->row_stride ? note->row_stride : AMX_TILE_ROW_BYTES;
    const size_t row = (in_period - note->tail) / row_stride;
    const size_t byte = (in_period - note->tail) % row_stride;
    if (note->role == AMX_BUFFER_A) {
        return byte >= note->depth_bytes && byte < AMX_TILE_ROW_BYTES;
    }
    return row % AMX_TILE_ROWS * 4 + byte % 4 >= note->depth_bytes;
}

static void find_stray_bytes(loaded_tile *tile, size_t row, const declared_buffer *buffer,
                             size_t offset) {
    const size_t depth_bytes = buffer->note.depth_bytes;
    /* Depth never falls along a row, so if its last byte is real, all are. */
    if (depth_bytes == 0 || !is_padding(buffer, offset + tile->bytes - 1)) {
        return;
    }
    const uint8_t *bytes = (const uint8_t *)tile->halves[row];
    for (size_t i = 0; i < tile->bytes && !tile->as_floats.found; i++) {
        if (bytes[i] && is_padding(buffer, offset + i)) {
            const stray_byte stray = {true, row, i, depth_bytes, bytes[i]};
            if (!tile->as_integers.found) {
                tile->as_integers = stray;
            }
            if (i % 2 == 0 || bytes[i] != 0x80) {
                tile->as_floats = stray;
            }
        }
    }
}

static void remember_load(loaded_tile *tile, const buffer_list *buffers, const amx_event *event) {
    const footprint access = event_footprint(event);
    *tile = (loaded_tile){
        .known = true, .site = event->site, .rows = access.rows, .bytes = access.bytes};
    const declared_buffer *buffer = buffers_operand_at(buffers, access.first);
    for (size_t row = 0; row < access.rows; row++) {
        const char *source = (const char *)event->address + (ptrdiff_t)row * access.stride;
        memcpy(tile->halves[row], source, access.bytes);
        if (buffer) {
            find_stray_bytes(tile, row, buffer, row_start(&access, row) - buffer->start);
        }
    }
}

static bool is_float(amx_dot_type type) { return type == AMX_DOT_BF16 || type == AMX_DOT_FP16; }

static bool report_declared(const padding_check *check, int number, const amx_event *product) {
    const loaded_tile *tile = &check->tiles[number];
    const stray_byte *stray = is_float(product->dot) ? &tile->as_floats : &tile->as_integers;
    if (!tile->known || !stray->found) {
        return false;
    }
    findings_add(HAZARD_PADDING, tile->site,
                 "only %zu bytes of this K step are real, yet tile %d has 0x%02x in the padding, "
                 "at row %zu, byte %zu; line %d multiplies it",
                 stray->depth_bytes, number, stray->value, stray->row, stray->byte,
                 product->site.line);
    return true;
}

/* ---- Padding that only the other operand's zeros reveal ---- */

/* A tile of 16-bit floats as a product reads it: lanes are A's rows, or B's columns. */
typedef struct {
    const loaded_tile *tile;
    int number;
    bool is_b;
    size_t lanes, depth;
} operand;

static uint16_t element(const operand *from, size_t lane, size_t k) {
    return from->is_b ? from->tile->halves[k / 2][2 * lane + k % 2] : from->tile->halves[lane][k];
}

static size_t depth_before_zeros(const operand *from) {
    for (size_t depth = from->depth; depth > 0; depth--) {
        for (size_t lane = 0; lane < from->lanes; lane++) {
            if (element(from, lane, depth - 1) & 0x7fff) {
                return depth;
            }
        }
    }
    return 0;
}

/* Finite values against zeros are harmless, and may be data. A lane whose first NaN or infinity
 * meets the zeros is not: those alone spoil its sums. */
static void report_spoiled(const operand *zeros, const operand *other, const amx_event *product) {
    const size_t real = depth_before_zeros(zeros);
    const uint16_t exponent = product->dot == AMX_DOT_BF16 ? 0x7f80 : 0x7c00;
    for (size_t lane = 0; real > 0 && real < other->depth && lane < other->lanes; lane++) {
        size_t k = 0;
        while (k < other->depth && (element(other, lane, k) & exponent) != exponent) {
            k++;
        }
        if (k >= real && k < other->depth) {
            findings_add(HAZARD_PADDING, other->tile->site,
                         "tile %d is padded with zeros from depth %zu, but tile %d has a NaN or an "
                         "infinity at depth %zu, so line %d gives NaN; pad both with zeros",
                         zeros->number, real, other->number, k, product->site.line);
            return;
        }
    }
}

static void check_product(const padding_check *check, const amx_event *event) {
    const bool a_reported = report_declared(check, event->a, event);
    const bool b_reported = report_declared(check, event->b, event);
    const loaded_tile *left = &check->tiles[event->a], *right = &check->tiles[event->b];
    if (a_reported || b_reported || !is_float(event->dot) || !left->known || !right->known) {
        return;
    }
    const operand a = {left, event->a, false, left->rows, left->bytes / 2};
    const operand b = {right, event->b, true, right->bytes / 4, 2 * right->rows};
    if (a.depth == b.depth) { /* not so after a load from a start_row */
        report_spoiled(&a, &b, event);
        report_spoiled(&b, &a, event);
    }
}

void padding_see(padding_check *check, const buffer_list *buffers, const amx_event *event,
                 bool in_bounds) {
    if (event->kind == AMX_EVENT_TILE_LOAD && in_bounds) {
        remember_load(&check->tiles[event->tile], buffers, event);
    } else if (event->kind == AMX_EVENT_TILE_LOAD || event->kind == AMX_EVENT_TILE_ZERO) {
        check->tiles[event->tile].known = false;
    } else if (event->kind == AMX_EVENT_TILE_DOT) {
        check_product(check, event);
        check->tiles[event->tile].known = false;
    } else if (event->kind == AMX_EVENT_CONFIGURE) {
        for (int tile = 0; tile < AMX_TILES; tile++) {
            check->tiles[tile].known = false;
        }
    }
}
