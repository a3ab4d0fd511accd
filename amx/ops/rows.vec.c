/* The unfused passes: RoPE, elementwise work and expanding weights. */
#include "ops/rows.h"

#include "isa/vec_math.h"

#define EACH_ROW(row, call, team)                                                                  \
    for (size_t row = part_start((call).out.rows, (team)->count, (team)->index),                   \
                end = part_start((call).out.rows, (team)->count, (team)->index + 1);               \
         (row) < end; (row)++)

void BACKEND(amx_rope_body)(void *argument, const amx_team *team) {
    const amx_rows_call c = *(const amx_rows_call *)argument;
    const size_t middle = c.rope.head_dim / 2;
    EACH_ROW(row, c, team) {
        const char *from = amx_matrix_row(&c.in, row);
        char *to = amx_matrix_row(&c.out, row);
        size_t angles = (c.rope.position + row % c.rope.tokens) * middle;
        for (size_t head = 0; head < c.in.columns; head += c.rope.head_dim) {
            for (size_t i = 0; i < middle; i += LANES) {
                size_t n = lanes_left(i, middle);
                vf first = vf_load_as(c.in.type, from, head + i, n);
                vf second = vf_load_as(c.in.type, from, head + middle + i, n);
                vf_rotate(&first, &second, c.rope.cos + angles + i, c.rope.sin + angles + i, n);
                vf_store_as(c.out.type, to, head + i, first, n);
                vf_store_as(c.out.type, to, head + middle + i, second, n);
            }
        }
    }
}

void BACKEND(amx_combine_body)(void *argument, const amx_team *team) {
    const amx_rows_call c = *(const amx_rows_call *)argument;
    EACH_ROW(row, c, team) {
        const char *from = amx_matrix_row(&c.in, row);
        const char *factor = c.multiply.data != NULL ? amx_matrix_row(&c.multiply, row) : NULL;
        const char *addend = c.add.data != NULL ? amx_matrix_row(&c.add, row) : NULL;
        char *to = amx_matrix_row(&c.out, row);
        for (size_t column = 0; column < c.in.columns; column += LANES) {
            size_t n = lanes_left(column, c.in.columns);
            vf x = vf_activate(c.activation, vf_load_as(c.in.type, from, column, n));
            if (factor != NULL) {
                x = vf_mul(x, vf_load_as(c.multiply.type, factor, column, n));
            }
            if (addend != NULL) {
                x = vf_add(x, vf_load_as(c.add.type, addend, column, n));
            }
            vf_store_as(c.out.type, to, column, x, n);
        }
    }
}

void BACKEND(amx_dequantize_body)(void *argument, const amx_team *team) {
    const amx_rows_call *c = argument;
    EACH_ROW(row, *c, team) {
        c->format->expand(&c->plain, row, c->out.type, amx_matrix_row(&c->out, row));
    }
}
