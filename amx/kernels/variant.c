#include "kernels/variant.h"

#include "core/backend.h"
#include "kernels/guest.h"

extern const amx_microkernel amx_code_tile_roomy_dry[], amx_code_tile_expanding_dry[];

static const amx_variant variants[] = {
#define KERNEL(id, name, unit, code, flags, summary)                                               \
    {{name, AMX_ISA_##unit, ((flags)&IS_DEFAULT) != 0, summary}, flags},
#include "kernels/kernels.def"
#undef KERNEL
};

const amx_kernel_info *amx_kernel_at(size_t index) {
    return index < VARIANT_COUNT ? &variants[index].info : NULL;
}

const amx_variant *amx_variant_find(const char *name) {
    for (size_t i = 0; name != NULL && i < VARIANT_COUNT; i++) {
        if (strcmp(variants[i].info.name, name) == 0) {
            return &variants[i];
        }
    }
    return NULL;
}

const amx_kernel_info *amx_kernel_find(const char *name) {
    const amx_variant *variant = amx_variant_find(name);
    return variant != NULL ? &variant->info : NULL;
}

/* The first row of a table that fits, or NULL. */
static const amx_microkernel *row_for(const amx_engine *engine, const amx_microkernel *kernel,
                                      amx_type type) {
    for (; kernel->run != NULL; kernel++) {
        if ((kernel->types & TYPE_BIT(type)) && (kernel->needs & ~engine->features) == 0) {
            return kernel;
        }
    }
    return NULL;
}

static amx_choice choice_of(const amx_engine *engine, const amx_variant *variant, amx_type type,
                            const amx_format_def *format) {
    const bool thin = variant->flags & USE_THIN;
    if (format != NULL && format->byte_groups) {
        const bool tiles = variant->info.isa == AMX_ISA_AMX && !thin;
        return (amx_choice){variant, tiles ? format->tiles : row_for(engine, format->thin, type),
                            false};
    }
    const bool stored = format != NULL && format->decode != NULL && type != AMX_F16;
    const amx_microkernel *own = stored && thin ? row_for(engine, format->thin, type) : NULL;
    if (own != NULL) {
        return (amx_choice){variant, own, false};
    }
    /* Every table has a row for each of its back end's types that needs no further feature. */
    return (amx_choice){variant, row_for(engine, engine->backend->code[variant - variants], type),
                        stored};
}

/* Tiles take further rows for nothing, so on floats they win sooner than a vector kernel does. */
static size_t most_thin_rows(const amx_engine *engine, const amx_microkernel *thin) {
    enum { BESIDE_TILES = 4 };
    const bool floats = thin->types & TYPE_BIT(AMX_BF16);
    const size_t most = engine->unit == AMX_ISA_AMX && floats ? BESIDE_TILES : SIZE_MAX;
    return amx_param_or(engine, PARAM_thin, min_size(thin->thin_rows, most));
}

amx_choice amx_choose_kernel(const amx_engine *engine, amx_type type, const amx_format_def *format,
                             size_t rows) {
    if (engine->named != NULL && !(engine->named->flags & IS_GUEST)) {
        return choice_of(engine, engine->named, type, format);
    }
    const amx_guest *guest = (const amx_guest *)engine->named;
    for (size_t i = 0; guest != NULL && i < COUNT_OF(guest->code); i++) {
        if (guest->code[i].types & TYPE_BIT(type)) {
            return (amx_choice){&guest->variant, &guest->code[i],
                                format != NULL && format->decode != NULL};
        }
    }
    amx_choice chosen = {0};
    for (const amx_variant *variant = variants; variant < variants + VARIANT_COUNT; variant++) {
        if (variant->info.isa != engine->unit || !variant->info.is_default ||
            (type == AMX_F16 && (variant->flags & USE_THIN))) {
            continue;
        }
        amx_choice choice = choice_of(engine, variant, type, format);
        if (!(variant->flags & USE_THIN)) {
            chosen = choice;
        } else if (choice.kernel != NULL && rows <= most_thin_rows(engine, choice.kernel)) {
            return choice;
        }
    }
    return chosen;
}

amx_choice amx_use_proposals(const amx_engine *engine, amx_type type, const amx_format_def *format,
                             amx_choice choice) {
    const bool applies = (choice.variant->flags & USE_PIPELINE) && !format->byte_groups;
    const uint32_t proposed = applies ? engine->dry.proposals : 0;
    if (proposed & (AMX_PROPOSE_MORE_TILES | AMX_PROPOSE_TALL_TILES)) {
        choice.kernel = &amx_code_tile_roomy_dry[amx_is_byte(type)];
    } else if ((proposed & AMX_PROPOSE_FOUR_BIT_TILES) && choice.decodes && format->bits == 4) {
        choice = (amx_choice){choice.variant, amx_code_tile_expanding_dry, false};
    }
    return choice;
}
