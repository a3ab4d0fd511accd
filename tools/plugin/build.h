/* Compiling a plug-in's source. */
#pragma once

#include "tools/report/text.h"

#include <amx/cpu.h>

/* What the code is to run on. AMX_ISA_AMX is any Xeon with AMX, and need not be this machine. */
typedef struct {
    amx_isa isa;
    const char *cflags; /* the user's, split as a shell would; or NULL */
} build_options;

/* Whether the name is that of a C or C++ source. */
bool build_is_source(const char *path);

/* Gives the path of the shared object, in the user's cache. The compiler's messages go to standard
 * error. A process that this one starts later gets the same build, even if the source changes. */
bool build_plugin(const char *source, const build_options *options, text *library, fault *why);

/* Compiles it to a path of the user's. */
bool build_plugin_into(const char *source, const build_options *options, const char *library,
                       fault *why);

/* The flags that make a build of the user's own like that one, as words of a shell command. */
bool build_print_flags(amx_isa isa, text *out, fault *why);
