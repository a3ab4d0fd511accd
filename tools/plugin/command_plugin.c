#include "tools/cli/commands.h"
#include "tools/plugin/build.h"
#include "tools/plugin/plugins.h"

#include <errno.h>
#include <stdio.h>

enum { FOR_HERE, FOR_AMX, FOR_MODEL };

const char *plugin_target_at(size_t index) {
    static const char *const names[] = {
        [FOR_HERE] = "here", [FOR_AMX] = "amx", [FOR_MODEL] = "model"};
    return index < COUNT_OF(names) ? names[index] : NULL;
}

static bool print_flags(amx_isa isa, fault *why) {
    text flags = {0};
    const bool ok = build_print_flags(isa, &flags, why) &&
                    ((puts(text_of(&flags)) >= 0 && fflush(stdout) == 0) ||
                     refuse(why, "cannot write to standard output: %s", strerror(errno)));
    text_free(&flags);
    return ok;
}

static bool run(session *now, fault *why) {
    const request *asked = &now->asked;
    const long long target = request_value(asked, FLAG_FOR, FOR_HERE);
    const build_options options = {target == FOR_AMX     ? AMX_ISA_AMX
                                   : target == FOR_MODEL ? AMX_ISA_MODEL
                                                         : AMX_ISA_AUTO,
                                   asked->word[FLAG_CFLAGS]};
    if (asked->word[FLAG_PRINT_CFLAGS]) {
        return (!asked->file_count || refuse(why, "--print-cflags takes no files")) &&
               request_excludes(asked, FLAG_PRINT_CFLAGS, FLAG_BIT(FLAG_CFLAGS), why) &&
               print_flags(options.isa, why);
    }
    if (asked->file_count != 2 || !build_is_source(asked->files[0]) ||
        !strstr(asked->files[1], ".so") || build_is_source(asked->files[1])) {
        return refuse(
            why, "give a C or C++ source and the library to make, as in: plugin mine.c mine.so");
    }
    return build_plugin_into(asked->files[0], &options, asked->files[1], why);
}

const command command_plugin = {
    .name = "plugin",
    .summary = "Build a kernel of your own for another machine, or with your own build system",
    .details =
        "--provider mine.c needs none of this. Given a source and a library, it compiles the "
        "one into the other. By default that is for this CPU; --for amx is for a Xeon or the "
        "emulator, and --for model is for check and predict. See docs/plugins.md.",
    .examples = "mine.c mine.so --for amx\n"
                "--print-cflags --for model",
    .flags = FLAG_BIT(FLAG_CFLAGS) | FLAG_BIT(FLAG_FOR) | FLAG_BIT(FLAG_PRINT_CFLAGS),
    .takes_files = true,
    .run = run,
};
