/* Packing plain weights into panels. */
#include "formats/weights.h"

#include "core/backend.h"

#include <stdlib.h>

typedef struct {
    amx_weights *weights;
    amx_plain_weights parts[PARTS]; /* an absent one has no values */
} packing;

static amx_channels channels_of(const packing *p, size_t panel, size_t half) {
    const amx_weights *weights = p->weights;
    if (weights->arrangement == ARRANGED_QKV) {
        amx_head_panel at = amx_head_panel_at(weights, panel);
        return (amx_channels){&p->parts[at.part], at.head * weights->head_dim + at.first[half],
                              at.count[half]};
    }
    bool gated = weights->arrangement == ARRANGED_GATED;
    size_t first = min_size((gated ? panel : 2 * panel + half) * HALF_WIDTH, weights->columns);
    return (amx_channels){&p->parts[gated ? half : 0], first,
                          min_size(HALF_WIDTH, weights->columns - first)};
}

static int32_t channel_total(const amx_plain_weights *plain, size_t channel) {
    const int8_t *value = (const int8_t *)plain->values + amx_plain_index(plain, channel, 0);
    const size_t next = amx_plain_index(plain, 0, 1);
    uint32_t total = 0;
    for (size_t depth = 0; depth < plain->k; depth++) {
        total += (uint32_t)value[depth * next];
    }
    return (int32_t)total;
}

static void fill_terms(const amx_channels *channels, const amx_format_def *format,
                       amx_column_terms *terms, size_t column) {
    const amx_plain_weights *plain = channels->plain;
    for (size_t channel = channels->first; channel < channels->first + channels->count; channel++) {
        terms->scales[column] =
            format->channel_scale != NULL ? format->channel_scale(plain, channel) : 1.0F;
        if (format->integer) {
            terms->totals[column] = channel_total(plain, channel);
        }
        terms->bias[column++] = plain->bias != NULL ? plain->bias[channel] : 0.0F;
    }
}

static void pack_panels(void *argument, const amx_team *team) {
    const packing *p = argument;
    const amx_weights *weights = p->weights;
    size_t lines = weights->memory.bytes / 64;
    size_t first_line = part_start(lines, team->count, team->index);
    memset(weights->memory.data + 64 * first_line, 0,
           64 * (part_start(lines, team->count, team->index + 1) - first_line));
    amx_team_barrier(team);

    size_t end = part_start(weights->panels, team->count, team->index + 1);
    for (size_t panel = part_start(weights->panels, team->count, team->index); panel < end;
         panel++) {
        for (size_t half = 0; half < 2; half++) {
            amx_channels channels = channels_of(p, panel, half);
            if (channels.count == 0) {
                continue;
            }
            weights->format->pack(&channels, &weights->layout,
                                  weights->memory.data + panel * weights->layout.panel, half);
            if (weights->terms != NULL) {
                fill_terms(&channels, weights->format, (amx_column_terms *)&weights->terms[panel],
                           half * HALF_WIDTH);
            }
        }
    }
}

/* Checks the parts, and fills in what follows from their format. */
static amx_status describe(const amx_engine *engine, const amx_plain_weights *const given[PARTS],
                           packing *p, amx_weights *weights) {
    const amx_plain_weights *first = NULL;
    for (size_t i = 0; i < PARTS; i++) {
        if (given[i] == NULL) {
            continue;
        }
        amx_plain_weights *part = &p->parts[i];
        AMX_TRY(amx_check_plain(given[i], part));
        weights->format = engine->backend->formats[part->format];
        if (part->sparsity != 0 && amx_param_on(engine, PARAM_sparse)) {
            weights->format = weights->format->sparse;
        }
        AMX_TRY(engine->dry.on ? AMX_OK : amx_check_sparse(part));
        amx_panel_layout layout = weights->format->layout(part);
        if (first == NULL) {
            first = part;
            weights->layout = layout;
        } else if (part->format != first->format || part->k != first->k ||
                   part->sparsity != first->sparsity || layout.group != weights->layout.group ||
                   layout.depth != weights->layout.depth ||
                   layout.zero_points != weights->layout.zero_points) {
            return amx_refuse(
                "weights packed together need one format, group size, sparsity and k");
        }
        weights->layout.tame_scales &= layout.tame_scales;
    }
    if (first == NULL) {
        return amx_refuse("there are no weights to pack");
    }
    const amx_format_def *format = weights->format;
    amx_type compute =
        format->integer || format->byte_groups ? AMX_S8 : engine->backend->float_type;
    if (first->format == AMX_FORMAT_F32 && compute != AMX_F32) {
        return amx_fail(AMX_ERROR_UNSUPPORTED, "this unit multiplies bf16, and not f32 weights");
    }
    weights->engine = engine;
    weights->k = first->k;
    weights->scaled = (format->channel_scale != NULL && !format->integer) ||
                      amx_multiplies_f16(engine, first->format);
    size_t padded = weights->format->decode != NULL ? round_up(first->k, PIECE_DEPTH) : first->k;
    weights->steps = divide_up(padded * amx_type_size(compute), STEP_BYTES);
    return AMX_OK;
}

static void place_panels(amx_weights *weights) {
    amx_panel_layout *layout = &weights->layout;
    layout->panel = round_up(
        divide_up(weights->steps, layout->group_steps) * layout->group + layout->slack, 64);
    weights->panel_bytes = checked_mul(layout->panel, weights->panels);
    const amx_variant *named = weights->engine->named;
    weights->flat = named != NULL && (named->flags & USE_FLAT) && weights->format->thin == NULL;
    if (weights->flat) {
        layout->half = STEP_BYTES;
        layout->panel = 2 * STEP_BYTES;
        layout->row = weights->panels * layout->panel;
        layout->group = 16 * layout->row;
    }
}

/* `shape` has been described, and its panels counted. */
static amx_status pack(packing *p, const amx_weights *shape, amx_weights **out) {
    amx_weights *weights = amx_new(sizeof *weights);
    if (weights == NULL) {
        return AMX_ERROR_MEMORY;
    }
    *weights = *shape;
    place_panels(weights);
    bool has_terms = weights->format->integer || weights->scaled;
    for (size_t i = 0; i < PARTS; i++) {
        has_terms |= p->parts[i].bias != NULL;
    }
    size_t term_bytes = has_terms ? weights->panels * sizeof(amx_column_terms) : 0;
    amx_status status = amx_allocate(weights->engine, checked_add(weights->panel_bytes, term_bytes),
                                     &weights->memory);
    if (status != AMX_OK) {
        free(weights);
        return status;
    }
    if (has_terms) {
        weights->terms = (const amx_column_terms *)(weights->memory.data + weights->panel_bytes);
    }
    p->weights = weights;
    *out = weights;
    if (weights->engine->dry.on) {
        return AMX_OK;
    }
    return amx_parallel(weights->engine, NULL, weights->panel_bytes > 1 << 16, pack_panels, p);
}

static amx_status begin(const amx_engine *engine, const amx_plain_weights *const given[PARTS],
                        packing *p, amx_weights *shape, amx_weights **out) {
    if (engine == NULL || out == NULL) {
        return amx_refuse("packing needs an engine, and somewhere to put the weights");
    }
    *out = NULL;
    return describe(engine, given, p, shape);
}

amx_status amx_weights_pack(const amx_engine *engine, const amx_plain_weights *plain,
                            amx_weights **weights) {
    packing p = {0};
    amx_weights shape = {.arrangement = ARRANGED_PLAIN};
    AMX_TRY(begin(engine, (const amx_plain_weights *[PARTS]){plain}, &p, &shape, weights));
    shape.columns = p.parts[0].n;
    shape.panels = divide_up(shape.columns, PANEL_WIDTH);
    return pack(&p, &shape, weights);
}

amx_status amx_weights_pack_gated(const amx_engine *engine, const amx_plain_weights *gate,
                                  const amx_plain_weights *up, amx_weights **weights) {
    packing p = {0};
    amx_weights shape = {.arrangement = ARRANGED_GATED};
    AMX_TRY(begin(engine, (const amx_plain_weights *[PARTS]){gate, up}, &p, &shape, weights));
    if (p.parts[0].n != p.parts[1].n) {
        return amx_refuse("the gate has %zu channels, but up has %zu", p.parts[0].n, p.parts[1].n);
    }
    shape.columns = p.parts[0].n;
    shape.panels = divide_up(shape.columns, HALF_WIDTH);
    return pack(&p, &shape, weights);
}

amx_status amx_weights_pack_qkv(const amx_engine *engine, const amx_plain_weights *query,
                                const amx_plain_weights *key, const amx_plain_weights *value,
                                size_t head_dim, amx_weights **weights) {
    packing p = {0};
    amx_weights shape = {.arrangement = ARRANGED_QKV, .head_dim = head_dim};
    AMX_TRY(begin(engine, (const amx_plain_weights *[]){query, key, value}, &p, &shape, weights));
    if (head_dim == 0 || head_dim % 2 != 0) {
        return amx_refuse("a head size of %zu is not even, as RoPE needs", head_dim);
    }
    if (key != NULL && value != NULL && key->n != value->n) {
        return amx_refuse("the keys have %zu channels, but the values %zu", key->n, value->n);
    }
    shape.head_panels = divide_up(head_dim, PANEL_WIDTH);
    for (size_t i = 0; i < PARTS; i++) {
        if (p.parts[i].n % head_dim != 0) {
            return amx_refuse("%zu channels are not whole heads of %zu", p.parts[i].n, head_dim);
        }
        shape.heads[i] = p.parts[i].n / head_dim;
        shape.panels += shape.heads[i] * shape.head_panels;
    }
    shape.columns = p.parts[PART_Q].n;
    return pack(&p, &shape, weights);
}

void amx_weights_destroy(amx_weights *weights) {
    if (weights != NULL) {
        amx_release(weights->engine, &weights->memory);
        free(weights);
    }
}

amx_region amx_weights_region(const amx_weights *weights) {
    return (amx_region){weights->memory.data, weights->memory.bytes};
}
