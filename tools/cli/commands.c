#include "tools/cli/commands.h"

#include "tools/install/manuals.h"

#include "build_info.h"

#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <signal.h>
#include <unistd.h>

enum { EXIT_WELL, EXIT_BAD_CASE, EXIT_BAD_INPUT };

static const command *const commands[] = {
#define COMMAND(name) &command_##name,
#include "tools/cli/commands.def"
};

const command *command_at(size_t index) {
    return index < COUNT_OF(commands) ? commands[index] : NULL;
}

static const command *find_command(const char *name) {
    text choices = {0};
    const command *found = NULL;
    for (size_t i = 0; command_at(i); i++) {
        found = strcmp(command_at(i)->name, name) == 0 ? command_at(i) : found;
        text_item(&choices, ", ", "%s", command_at(i)->name);
    }
    if (!found) {
        fault why;
        fault_set(&why, "unknown command '%.60s'; choose from %s", name, text_of(&choices));
        say("%s", why.message);
    }
    text_free(&choices);
    return found;
}

static bool mentions(char *const *words, const char *word) {
    while (*words && strcmp(*words, word) != 0) {
        words++;
    }
    return *words != NULL;
}

static bool wants_help(char *const *words) {
    return mentions(words, "--help") || mentions(words, "-h");
}

static int finish_printing(void) {
    if ((fflush(stdout) != 0 || ferror(stdout)) && errno != EPIPE) {
        say("cannot write to standard output: %s", strerror(errno));
        return EXIT_BAD_CASE;
    }
    return EXIT_WELL;
}

static void prepare_process(void) {
    /* Both become errors of the write, which the output deals with. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    /* A file of results must not get the number of a closed stream, and with it the tables. */
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++) {
        if (fcntl(stream, F_GETFD) < 0 && open("/dev/null", O_RDONLY) < 0) {
            break;
        }
    }
    /* Numbers keep their decimal point, even if a plug-in or a peer calls setlocale. */
    if (uselocale((locale_t)0) == LC_GLOBAL_LOCALE) {
        uselocale(newlocale(LC_ALL_MASK, "C", (locale_t)0));
    }
}

int cli_run(const command *doing, char *const *argv, char *const *flags) {
    prepare_process();
    if (wants_help(flags)) {
        help_show(doing);
        return finish_printing();
    }
    session now;
    fault why;
    const bool accepted =
        session_open(&now, doing, argv, flags, &why) && now.doing->run(&now, &why);
    const bool written = session_close(&now, &why);
    if (!accepted || !written) {
        say("%s", why.message);
    }
    return !accepted ? EXIT_BAD_INPUT : !written || now.any_bad ? EXIT_BAD_CASE : EXIT_WELL;
}

int cli_main(char *const *argv) {
    prepare_process();
    char *const *words = argv + (*argv != NULL);
    const bool help_first = *words && strcmp(*words, "help") == 0;
    words += help_first;
    const command *named = NULL;
    if (*words && **words != '-' && !(named = find_command(*words++))) {
        return EXIT_BAD_INPUT;
    }
    if (help_first || wants_help(words)) {
        if (help_first && mentions(words, "--man")) {
            man_page_show();
        } else if (help_first && mentions(words, "--bash-completion")) {
            bash_completion_show();
        } else {
            help_show(named);
        }
        return finish_printing();
    }
    if (mentions(words, "--version")) {
        printf("amx-mfu %s (%s)\n", AMX_MFU_VERSION, AMX_MFU_COMMIT);
        return finish_printing();
    }
    return cli_run(named ? named : command_at(0), argv, words);
}
