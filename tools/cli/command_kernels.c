#include "tools/cli/commands.h"
#include "tools/report/views.h"

static record *kernel_record(amx_isa cap, const amx_kernel_info *variant) {
    const bool runs = !grid_kernel_fault(cap, variant->name);
    const char *missing = cap == AMX_ISA_MODEL ? NULL : amx_isa_missing(variant->isa);
    record *out = record_new("kernel");
    record_set_text(out, "kernel", variant->name);
    record_set_text(out, "isa", amx_isa_name(variant->isa));
    record_set_flag(out, "default", variant->is_default);
    record_set_flag(out, "runs", runs);
    record_set_text(out, "reason", runs ? NULL : missing ? missing : "--isa leaves it out");
    record_set_text(out, "summary", variant->summary);
    return out;
}

static record *param_record(const amx_param_info *param) {
    record *out = record_new("param");
    record_set_text(out, "name", param->name);
    record_set_number(out, "lowest", (double)param->lowest);
    record_set_number(out, "highest", (double)param->highest);
    record_set_text(out, "summary", param->summary);
    return out;
}

static bool run(session *now, fault *why) {
    if (!session_open_output(now, why)) {
        return false;
    }
    for (size_t i = 0; amx_kernel_at(i); i++) {
        output_put(now->out, kernel_record(now->run.isa, amx_kernel_at(i)));
    }
    for (size_t i = 0; amx_param_at(i); i++) {
        output_put(now->out, param_record(amx_param_at(i)));
    }
    return true;
}

const command command_kernels = {
    .name = "kernels",
    .summary = "The kernel variants and their parameters",
    .details = "Each unit's variants go from the plainest to the most tuned. With no --kernel, the "
               "library picks one of the defaults for each shape. Mamba's scan has variants of its "
               "own: naive, two-stage, fused and simd.",
    .examples = "\n--isa model",
    .flags = FLAG_BIT(FLAG_ISA) | FLAGS_OF_LISTING,
    .layout = &view_kernels,
    .run = run,
};
