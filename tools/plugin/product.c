/* One GEMM by a plug-in: its shares of the columns, their packed operands, and the call. */
#include "tools/plugin/case.h"

#include <stdlib.h>

enum { LINE = 64, FOUR_BIT = AMX_MFU_INT4 | AMX_MFU_MXFP4, BYTES = AMX_MFU_U8S8 | AMX_MFU_S8S8 };

static size_t whole_lines(size_t bytes) { return (bytes + LINE - 1) / LINE * LINE; }

static uint32_t lowest_bit(uint32_t bits) { return bits & -bits; }

amx_status plugin_choose_type(plugin_case *c, const llm_format *format, llm_layer layer,
                              uint32_t *type) {
    const uint32_t own = plugin_type_of(format), floats = AMX_MFU_BF16 | AMX_MFU_F32;
    const bool decoded = layer == LLM_KERNEL && format->compute == AMX_BF16;
    const uint32_t fit = decoded || own == AMX_MFU_BF16 ? floats
                         : own == AMX_MFU_U8S8          ? BYTES
                                                        : own;
    *type = lowest_bit(fit & c->source->declared.types);
    return *type ? AMX_OK
                 : plugin_decline(c, "%s",
                                  decoded && own != AMX_MFU_BF16
                                      ? "the kernel layer is BF16, which it does not declare"
                                      : PLUGIN_NO_TYPE);
}

static amx_status check_multiples(plugin_case *c, const plugin_product *p) {
    const amx_mfu_plugin *d = &c->source->declared;
    const size_t sizes[] = {p->m, p->n, p->k},
                 wanted[] = {d->m_multiple, d->n_multiple, d->k_multiple};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        if (sizes[i] % wanted[i]) {
            return plugin_decline(c, "it needs %c to be a multiple of %zu", "MNK"[i], wanted[i]);
        }
    }
    return AMX_OK;
}

/* The weights as dense rows of the plug-in's elements: 4-bit codes count as bytes. */
typedef struct {
    const char *data;
    size_t element_bytes, length;
    uint32_t layout;
} channels;

static amx_status find_channels(plugin_case *c, const plugin_product *p,
                                const amx_plain_weights *plain, llm_arena *temporary,
                                channels *out) {
    const uint32_t layout = c->source->declared.b_layout;
    if (p->type & FOUR_BIT) {
        *out = (channels){plain->values, 1, plain->stride / 2, AMX_MFU_B_NK};
        return AMX_OK;
    }
    *out = (channels){plain->values,
                      p->type & BYTES          ? 1
                      : p->type == AMX_MFU_F32 ? 4
                                               : 2,
                      p->k, layout};
    if ((p->type & BYTES) || (p->type == AMX_MFU_BF16 && plain->format == AMX_FORMAT_BF16)) {
        return AMX_OK;
    }
    const amx_matrix expanded = {.type = p->type == AMX_MFU_F32 ? AMX_F32 : AMX_BF16,
                                 .data =
                                     llm_arena_take(temporary, p->n * p->k * out->element_bytes),
                                 .rows = p->n,
                                 .columns = p->k};
    out->data = expanded.data;
    return !expanded.data ? AMX_ERROR_MEMORY
           : c->base->dry ? AMX_OK
                          : amx_rows_dequantize(c->base->engine, plain, &expanded, NULL);
}

/* Shares are whole cache lines of C, and multiples of what the plug-in asks for. */
static amx_status make_slices(plugin_case *c, plugin_product *p, const channels *b) {
    const amx_mfu_plugin *d = &c->source->declared;
    const int threads = amx_engine_threads(c->base->engine);
    size_t unit = d->n_multiple;
    while (unit % (LINE / sizeof(float))) {
        unit *= 2;
    }
    const size_t units = (p->n + unit - 1) / unit;
    p->slice_count = !d->split ? 1 : units < (size_t)threads ? units : (size_t)threads;
    p->slices = must_allocate(p->slice_count, sizeof *p->slices);
    for (size_t i = 0; i < p->slice_count; i++) {
        plugin_slice *slice = &p->slices[i];
        const size_t end = units * (i + 1) / p->slice_count * unit;
        slice->first_column = units * i / p->slice_count * unit;
        const size_t n = (end < p->n ? end : p->n) - slice->first_column;
        slice->call = (amx_mfu_gemm){
            .type = p->type,
            .threads = d->split ? 1 : threads,
            .m = p->m,
            .n = n,
            .k = p->k,
            .lda = p->k,
            .ldb = p->type & FOUR_BIT ? 2 * b->length
                                      : plugin_layout_stride(b->layout, b->element_bytes, n, p->k),
            .ldc = p->n,
            .group = p->type & FOUR_BIT ? c->base->data->problem.format->group : 0,
            .params = c->params};
        const char *reason = d->prepare ? d->prepare(&slice->call) : NULL;
        if (reason) {
            return plugin_decline(c, "%s", reason);
        }
        slice->prepared = true;
    }
    return AMX_OK;
}

/* One buffer with a part for each slice, of the sizes that `size` gives. NULL if there is none. */
static char *allocate_parts(plugin_case *c, const plugin_product *p,
                            size_t (*size)(const amx_mfu_gemm *), const char *name,
                            size_t *offsets) {
    size_t total = 0;
    for (size_t i = 0; i < p->slice_count; i++) {
        offsets[i] = whole_lines(total);
        const size_t bytes = size(&p->slices[i].call);
        if (bytes > SIZE_MAX / 4 || offsets[i] > SIZE_MAX / 4) {
            c->base->arena.failed = true;
            return NULL;
        }
        total = offsets[i] + bytes;
    }
    const bool is_b = size == c->source->declared.packed_b_bytes;
    return (is_b ? plugin_weights_buffer : plugin_buffer)(c, name, total);
}

static amx_status place_b(plugin_case *c, plugin_product *p, const channels *b,
                          llm_arena *temporary, size_t *offsets) {
    const amx_mfu_plugin *d = &c->source->declared;
    size_t total = 0;
    for (size_t i = 0; i < p->slice_count; i++) {
        offsets[i] = whole_lines(total);
        total = offsets[i] +
                plugin_layout_bytes(b->layout, b->element_bytes, p->slices[i].call.n, b->length);
    }
    char *plain =
        d->pack_b ? llm_arena_take(temporary, total) : plugin_weights_buffer(c, "B", total);
    if (!plain) {
        return AMX_ERROR_MEMORY;
    }
    for (size_t i = 0; i < p->slice_count; i++) {
        plugin_slice *slice = &p->slices[i];
        slice->call.b = plain + offsets[i];
        if (!c->base->dry) {
            plugin_lay_out(b->layout, b->element_bytes,
                           b->data + slice->first_column * b->length * b->element_bytes,
                           slice->call.n, b->length, plain + offsets[i]);
        }
    }
    char *packed = d->pack_b ? allocate_parts(c, p, d->packed_b_bytes, "packed B", offsets) : NULL;
    for (size_t i = 0; packed && i < p->slice_count; i++) {
        d->pack_b(&p->slices[i].call, packed + offsets[i]);
        p->slices[i].call.b = packed + offsets[i];
    }
    return c->base->arena.failed ? AMX_ERROR_MEMORY : AMX_OK;
}

static amx_status place_scales(plugin_case *c, plugin_product *p, const amx_plain_weights *plain) {
    amx_mfu_weights copy;
    NATIVE_TRY(plugin_copy_weights(c, plain, false, &copy));
    const size_t groups = llm_scales_per_channel(c->base->data->problem.format, p->k);
    for (plugin_slice *slice = p->slices; slice < p->slices + p->slice_count; slice++) {
        const size_t first = slice->first_column * groups;
        slice->call.scales = (const char *)copy.scales + first * (p->type == AMX_MFU_INT4 ? 2 : 1);
        slice->call.zeros = copy.zeros ? copy.zeros + first : NULL;
    }
    return AMX_OK;
}

static void add_up_columns(plugin_case *c, plugin_product *p, const int8_t *weights) {
    p->column_sums = llm_arena_take(&c->base->arena, p->n * sizeof(int32_t));
    for (size_t n = 0; p->column_sums && !c->base->dry && n < p->n; n++) {
        int32_t sum = 0;
#pragma omp simd reduction(+ : sum)
        for (size_t k = 0; k < p->k; k++) {
            sum += weights[n * p->k + k];
        }
        p->column_sums[n] = sum;
    }
}

static void pack_a(const plugin_product *p, plugin_slice *slice) {
    slice->call.a = p->a;
    p->owner->source->declared.pack_a(&slice->call, slice->packed_a);
    slice->call.a = slice->packed_a;
}

static amx_status place_operands(plugin_case *c, plugin_product *p, const amx_plain_weights *plain,
                                 llm_arena *temporary) {
    const amx_mfu_plugin *d = &c->source->declared;
    channels b;
    NATIVE_TRY(find_channels(c, p, plain, temporary, &b));
    NATIVE_TRY(make_slices(c, p, &b));
    size_t *offsets = llm_arena_take(temporary, p->slice_count * sizeof *offsets);
    p->sums = plugin_buffer(c, "C", p->m * p->n * sizeof(float));
    if (!offsets || !p->sums) {
        return AMX_ERROR_MEMORY;
    }
    if (!c->base->dry) { /* NaNs, so that what is left unwritten shows */
        memset(p->sums, 0xff, p->m * p->n * sizeof(float));
    }
    char *scratch =
        d->scratch_bytes ? allocate_parts(c, p, d->scratch_bytes, "the scratch", offsets) : NULL;
    for (size_t i = 0; i < p->slice_count; i++) {
        amx_mfu_gemm *call = &p->slices[i].call;
        call->a = p->a;
        call->c = (float *)p->sums + p->slices[i].first_column;
        call->scratch = scratch ? scratch + offsets[i] : NULL;
    }
    NATIVE_TRY(c->base->arena.failed ? AMX_ERROR_MEMORY : AMX_OK);
    NATIVE_TRY(p->type & FOUR_BIT ? place_scales(c, p, plain) : AMX_OK);
    NATIVE_TRY(place_b(c, p, &b, temporary, offsets));
    char *packed = d->pack_a ? allocate_parts(c, p, d->packed_a_bytes, "packed A", offsets) : NULL;
    for (size_t i = 0; packed && i < p->slice_count; i++) {
        p->slices[i].packed_a = packed + offsets[i];
        if (!p->packs_a) {
            pack_a(p, &p->slices[i]);
        }
    }
    if (p->type & BYTES) {
        add_up_columns(c, p, plain->values);
    }
    return c->base->arena.failed ? AMX_ERROR_MEMORY : AMX_OK;
}

amx_status plugin_product_add(plugin_case *c, uint32_t type, llm_weight weight, const void *a,
                              size_t m, bool packs_a_now, plugin_product **added) {
    const amx_plain_weights *plain = &c->base->data->weights[weight];
    plugin_product *p = *added = &c->products[c->product_count++];
    *p = (plugin_product){.owner = c,
                          .type = type,
                          .m = m,
                          .n = plain->n,
                          .k = plain->k,
                          .a = a,
                          .packs_a = c->source->declared.pack_a && !packs_a_now};
    NATIVE_TRY(c->base->arena.failed ? AMX_ERROR_MEMORY : check_multiples(c, p));
    llm_arena temporary = {.allocator = c->base->arena.allocator};
    const amx_status status = place_operands(c, p, plain, &temporary);
    llm_arena_release(&temporary);
    return status;
}

static void run_slices(void *argument, const amx_team *team) {
    const plugin_product *p = argument;
    const amx_mfu_plugin *d = &p->owner->source->declared;
    for (size_t i = (size_t)team->index; i < p->slice_count; i += (size_t)team->count) {
        plugin_slice *slice = &p->slices[i];
        if (p->packs_a) {
            pack_a(p, slice);
        }
        for (size_t row = 0; d->accumulates && row < p->m; row++) {
            memset((float *)slice->call.c + row * p->n, 0, slice->call.n * sizeof(float));
        }
        d->gemm(&slice->call);
    }
}

amx_status plugin_product_run(const plugin_case *c, const plugin_step *step) {
    void *product = (void *)step->product;
    if (c->source->declared.split) {
        return amx_engine_parallel(c->base->engine, run_slices, product);
    }
    run_slices(product, &(amx_team){.count = 1});
    return AMX_OK;
}

void plugin_product_close(plugin_product *p) {
    void (*release)(amx_mfu_gemm *) = p->owner->source->declared.release;
    for (size_t i = 0; release && i < p->slice_count && p->slices[i].prepared; i++) {
        release(&p->slices[i].call);
    }
    free(p->slices);
}
