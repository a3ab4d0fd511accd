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

static amx_choice choice_of(const amx_engine *engine, const amx_variant *variant, amx_type type,
                            const amx_format_def *format) {
    bool stored = format != NULL && format->decode != NULL;
    if (stored && (variant->flags & USE_THIN)) {
        return (amx_choice){variant, format->thin, false};
    }
    /* Every table has a row for each of its back end's types that needs no further feature. */
    const amx_microkernel *kernel = engine->backend->code[variant - variants];
    while (!(kernel->types & TYPE_BIT(type)) || (kernel->needs & ~engine->features) != 0) {
        kernel++;
    }
    return (amx_choice){variant, kernel, stored};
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
        if (variant->info.isa != engine->unit || !variant->info.is_default) {
            continue;
        }
        amx_choice choice = choice_of(engine, variant, type, format);
        if (!(variant->flags & USE_THIN)) {
            chosen = choice;
        } else if (rows <= amx_param_or(engine, PARAM_thin, choice.kernel->thin_rows)) {
            return choice;
        }
    }
    return chosen;
}

amx_choice amx_use_proposals(const amx_engine *engine, amx_type type, amx_choice choice) {
    const uint32_t proposed = choice.variant->flags & USE_PIPELINE ? engine->dry.proposals : 0;
    if (proposed & (AMX_PROPOSE_MORE_TILES | AMX_PROPOSE_TALL_TILES)) {
        choice.kernel = &amx_code_tile_roomy_dry[type != AMX_BF16];
    } else if ((proposed & AMX_PROPOSE_FOUR_BIT_TILES) && choice.decodes) {
        choice = (amx_choice){choice.variant, amx_code_tile_expanding_dry, false};
    }
    return choice;
}
